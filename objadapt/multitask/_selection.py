"""The validation errors of couplings, intercepts and alphas: by folds, or leaving one row out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray
from objadapt.multitask._couplings import Coupling, Isotropic, Learned
from objadapt.multitask._data import CONSTANT, Complete, Data, shift_features
from objadapt.multitask._folds import Fold
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty, Unknown
from objadapt.multitask._problem import Fit, Problem
from objadapt.multitask._solvers.choice import Dual
from objadapt.multitask._solvers.leave_one_out import (
    DualLeaveOneOut,
    Intercept,
    LeaveOneOut,
    PrimalLeaveOneOut,
)
from objadapt.multitask._solvers.rotation import SharedKernel

# What matters is 1 - strength, the share of the penalty that the common function bears.
_STRENGTHS = (0.7, 0.9, 0.99, 0.999, 0.9999)
# A validation error needs fewer digits of a learned coupling than the final model does.
_LEARNED_TOL = 3e-3
# An error must fall by this share to count as better, so that a flat path ends.
_LEAST_GAIN = 1e-7
# The alphas reach this factor beyond the features' variances, where the fit no longer changes.
_REACH = 1e4
# A local search along a path ends after this many alphas that are no better.
_PATIENCE = 2
# The multiplications that one round of a learned coupling may take, unless the user asks for it.
_ROUND_COST = 5e7

MakeProblem = Callable[[Data | Moments, Intercept], Problem]


class Scales(NamedTuple):
    """The spread of the data, which sets the range of useful penalties."""

    features: FloatArray  # each one's variance, or 0 if that is rounding error beside its mean
    target: float  # its variance
    unit: float  # the typical ω
    task_weight: float  # a typical task's sum of ω
    observations: float

    @classmethod
    def of(cls, source: Data | Moments, observations: float, task_weight: str | None) -> "Scales":
        """Measure `source`."""
        weights, mean = source.task_weights, source.pooled_y()
        if isinstance(source, Moments):
            features = source.variances()
            target = source.yy.sum() + weights @ np.square(source.y_mean - mean)
        else:
            features = _variances(source)
            target = np.sum(source.weight * np.square(source.y - mean))
        if not source.is_kernel:
            features[features <= np.square(CONSTANT * source.pooled_x())] = 0
        total = 1.0 if task_weight == "mean" else weights[weights > 0].mean()
        unit = total * np.count_nonzero(weights) / observations
        return cls(features, target / weights.sum() or 1.0, unit, total, observations)

    def gamma(self, n_tasks: int) -> float:
        """Return a gamma at which a learned coupling wants about the same alpha as a fixed one."""
        gamma = 0.05 * self.unit * self.target * max(n_tasks, len(self.features))
        return float(10.0 ** np.round(np.log10(gamma)))

    def learned(self, n_tasks: int) -> Learned:
        """Return the learned coupling to try. A free mean needs more rows than features."""
        return Learned(
            self.gamma(n_tasks), shared_mean=bool(self.observations > 2 * len(self.features))
        )

    def alphas(self, couplings: list[Penalty | Unknown]) -> FloatArray:
        """Return two alphas a decade, from no effect on the least feature to full shrinkage."""
        total = self.features.sum() or 1.0
        least = self.features[self.features > 0].min(initial=total)
        factors = []
        for coupling in couplings:
            if isinstance(coupling, Unknown):
                factors += [(self.gamma(coupling.n_tasks) / coupling.gamma) ** (1 / coupling.power)]
            else:
                factors += [1 / (coupling.diagonal().mean() or 1.0)]
        low = least * min(factors) * min(self.unit, self.task_weight) / _REACH
        high = total * max(factors) * max(self.unit * _REACH, 10 * self.task_weight)
        if not 0 < low < high < np.inf:
            raise ValueError("the variances of X overflow float64; scale X nearer to 1")
        first, last = np.round(2 * np.log10([low, high]))
        return 10 ** (np.arange(first, last + 1) / 2)


def _variances(data: Data) -> FloatArray:
    share = data.row_weights() / data.row_weights().sum()
    if data.is_kernel:  # count it as ten features: its spectrum reaches far below its trace
        return np.full(10, abs(share @ data.X.diagonal() - share @ data.X @ share) / 10)
    X = shift_features(data.X, share)[0]
    squares = X.power(2) if sparse.issparse(X) else np.square(X)
    return (share @ squares - np.square(share @ X)).clip(min=0)


def fixed_couplings(n_tasks: int) -> list[Coupling | None]:
    """Return the fixed couplings that ``coupling="auto"`` tries."""
    return [None] if n_tasks == 1 else [None, *map(Isotropic, _STRENGTHS)]


def can_afford_to_learn(source: Data | Moments) -> bool:
    """Tell whether the hundreds of rounds that validate a learned coupling take only seconds."""
    T, d = source.n_tasks, float(source.n_features)
    if isinstance(source, Moments):
        cost = T * d * d + 10 * min(T, d) ** 3 if source.shared else T * d**3
    elif isinstance(source, Complete):
        cost = T * d * len(source.y) + 10 * min(T, d) ** 3
    else:
        cost = min(T * d**3, len(source.y) ** 3 / 10 + T * d * min(T, d))
    return T > 1 and not source.is_kernel and cost <= _ROUND_COST


def leave_one_out_paths(
    data: Data, source: Data | Moments, problems: dict[Intercept, Problem]
) -> list[LeaveOneOut]:
    """Return what gives the errors of all kinds of intercept, in order; `source` is from `data`."""
    assert isinstance(data, Complete)
    if next(iter(problems.values())).task_weight == "mean":
        data, source = data.mean_weighted(), source.mean_weighted()
    if isinstance(source, Moments):
        return [PrimalLeaveOneOut(data, list(problems), source)]
    paths: list[LeaveOneOut] = []
    for mode, problem in problems.items():
        assert isinstance(problem.system, Dual)
        assert isinstance(problem.system.inner, SharedKernel)
        paths.append(DualLeaveOneOut(data, mode, problem.system.inner))
    return paths


def leave_one_out_errors(
    paths: list[LeaveOneOut], penalties: list[Penalty | Unknown], alphas: FloatArray, verbose: bool
) -> FloatArray:
    """Return the mean squared errors by intercept, coupling and alpha."""
    errors = []
    with progress_bar(len(penalties), "cross-validating", verbose, unit="path") as bar:
        for penalty in penalties:
            assert isinstance(penalty, Penalty)
            errors.append(np.concatenate([path.errors(penalty, alphas) for path in paths]))
            bar.update()
    return np.stack(errors, axis=1) / paths[0].data.task_weights.sum()


def fold_errors(
    folds: list[Fold],
    make_problem: MakeProblem,
    modes: list[Intercept],
    couplings: Sequence[Penalty | Unknown],
    alphas: FloatArray,
    *,
    local: bool,
    first: int | None = None,
    verbose: bool,
) -> FloatArray:
    """Return the mean squared errors by intercept, coupling and alpha.

    With `local`, each path but the first is followed only from the last one's best alpha down to
    its own minimum; and the first from the place `first`, if given. Skipped alphas get NaN.
    """
    errors = np.full((len(modes), len(couplings), len(alphas)), np.nan)
    tests = [fold.test for fold in folds]
    with progress_bar(len(modes) * len(couplings), "cross-validating", verbose, unit="path") as bar:
        for m, mode in enumerate(modes):
            problems = [make_problem(fold.train, mode) for fold in folds]
            for c, coupling in enumerate(couplings):
                if isinstance(coupling, Unknown):
                    coupling = replace(coupling, tol=max(coupling.tol, _LEARNED_TOL), rough=True)
                path = _Path(problems, tests, coupling, alphas, errors[m, c])
                if local and (m or c):
                    path.descend(int(np.nanargmin(errors[m, c - 1] if c else errors[0, 0])))
                elif first is not None:
                    path.descend(first)
                else:
                    path.walk(range(len(alphas))[::-1], None, len(alphas))
                bar.update()
    return errors / sum(test.task_weights.sum() for test in tests)


class _Path(NamedTuple):
    """Fills `errors` for one coupling, starting each fit from that of the neighbouring alpha."""

    problems: list[Problem]
    tests: list[Data | Moments]
    coupling: Penalty | Unknown
    alphas: FloatArray
    errors: FloatArray

    def descend(self, start: int) -> None:
        fits = self._evaluate(start, None)
        self.walk(range(start + 1, len(self.alphas)), fits, _PATIENCE)
        if np.nanargmin(self.errors) <= start + 1:
            self.walk(range(start - 1, -1, -1), fits, _PATIENCE)

    def walk(self, order: range, fits: list[Fit] | None, patience: int) -> None:
        failures = 0
        for a in order:
            best = np.fmin.reduce(self.errors, initial=np.inf)
            fits = self._evaluate(a, fits)
            failures = 0 if self.errors[a] < best * (1 - _LEAST_GAIN) else failures + 1
            if failures == patience:
                return

    def _evaluate(self, a: int, starts: list[Fit] | None) -> list[Fit]:
        fits = [
            problem.solve(self.coupling, self.alphas[a], starts[j] if starts else None)
            for j, problem in enumerate(self.problems)
        ]
        pairs = zip(self.tests, fits, strict=True)
        self.errors[a] = sum(test.squared_error(fit.solution) for test, fit in pairs)
        return fits
