"""Choose the penalties: by marginal likelihood, by leaving one row out, or on folds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._couplings import (
    Coupling,
    Isotropic,
    Learned,
    ScaledIsotropic,
    Separate,
    as_coupling,
    scaling_of,
)
from objadapt.multitask._data import Data, Entries
from objadapt.multitask._folds import Fold
from objadapt.multitask._ids import Ids
from objadapt.multitask._moments import Moments
from objadapt.multitask._problem import Fit, Problem
from objadapt.multitask._selection import (
    Scales,
    can_afford_to_learn,
    fixed_couplings,
    fold_errors,
    leave_one_out_errors,
    leave_one_out_paths,
)
from objadapt.multitask._solvers.evidence import most_likely, room_to_learn
from objadapt.multitask._solvers.leave_one_out import Intercept, LeaveOneOut
from objadapt.multitask._solvers.mixed import MixedFit, Roots

# Errors within this share of the least are equal, so the order of a sum cannot change the choice.
_TIE = 1e-9
# A learned coupling is tried if it may save this share of the error; it gets a third of that or so.
_WORTH_LEARNING = 0.06
# At the end of the user's alphas, an error that still falls by this share earns a warning.
_STILL_FALLING = 0.01
_STEP = 10**0.5  # between two alphas
_REACH = 12  # steps from a learned coupling's first alpha


@dataclass(frozen=True)
class Sample:
    """The observations, and the way to choose on them."""

    method: Literal["likelihood", "leave-one-out", "folds"]
    whole: Data | Moments
    counts: IndexArray  # each task's observations
    folds: Callable[[], tuple[Data | Moments, list[Fold]]]  # all rows in the folds' form, and these
    rows: Data | None = None  # to leave out one at a time

    @classmethod
    def of_statistics(cls, whole: Moments, folds: list[Fold]) -> "Sample":
        """Take the weights for counts, which statistics lack."""
        counts = np.ceil(whole.task_weights.clip(max=1e15)).astype(np.intp)
        return cls("folds", whole, counts, lambda: (whole, folds))


class Candidates(NamedTuple):
    """What the user stated; None leaves the choice to the search."""

    couplings: list[Any] | None
    alphas: FloatArray | None
    modes: list[Intercept]


class Chosen(NamedTuple):
    """The best settings, their fit to all rows, and the errors of all that was tried."""

    alphas: FloatArray
    errors: dict[str, FloatArray]
    label: str
    place: int  # in `alphas`
    coupling: Any
    intercept: Intercept
    fit: Fit
    posterior: MixedFit | None = None

    @property
    def alpha(self) -> float:
        return float(self.alphas[self.place])

    @property
    def error(self) -> float:
        return float(self.errors[self.label][self.place])


def likeliest(
    whole: Entries | Moments, counts: IndexArray, mode: Intercept
) -> tuple[MixedFit, float, ScaledIsotropic]:
    """Return the fit of greatest marginal likelihood, and its alpha and coupling."""
    roots = Roots.of(whole, counts, centre=mode is not False)
    posterior = most_likely(roots, mode)
    _, basis, ratio = posterior.prior
    # The scales are given a typical size of 1, so that alpha keeps its usual meaning.
    used = basis[1:] > 0
    size = float(np.exp(np.log(basis[1:][used]).mean())) if used.any() else 1.0
    level = (size / basis[0]) ** 2 if mode == "coupled" else None
    coupling = ScaledIsotropic(float(1 - 1 / (1 + len(counts) * ratio)), level, basis[1:] / size)
    return posterior, roots.unit / size**2, coupling


@dataclass
class PenaltySearch:
    """The three ways to choose, and the trial of a learned coupling that follows two of them."""

    sample: Sample
    tasks: Ids
    problem: Callable[..., Problem]
    task_weight: str | None
    verbose: bool

    def run(self, candidates: Candidates) -> Chosen:
        """Return the best of `candidates`."""
        if self.sample.method == "likelihood":
            return self._by_likelihood(candidates.modes)
        couplings = candidates.couplings or fixed_couplings(len(self.tasks))
        automatic, whole, modes = not candidates.couplings, self.sample.whole, candidates.modes
        if automatic and self.sample.method == "folds" and can_afford_to_learn(whole):
            couplings = [*couplings, self._scales.learned(len(self.tasks))]
        penalties = [as_coupling(coupling)._penalty(self.tasks) for coupling in couplings]
        alphas = candidates.alphas
        if alphas is None:
            alphas = self._scales.alphas(penalties[:1] if automatic else penalties)
        problems: dict[Intercept, Problem] = {}
        if self.sample.rows is None:
            options = {"local": automatic, "verbose": self.verbose}
            errors = fold_errors(self._folds, self.problem, modes, penalties, alphas, **options)
        else:
            problems = {mode: self.problem(whole, mode) for mode in modes}
            paths = leave_one_out_paths(self.sample.rows, whole, problems)
            errors = leave_one_out_errors(paths, penalties, alphas, self.verbose)

        m, c, a = _least(errors)
        labels = _labels(couplings, modes)
        problem = problems.get(modes[m]) or self.problem(whole, modes[m])
        best = Chosen(
            alphas,
            dict(zip(labels, errors.reshape(len(labels), -1), strict=True)),
            labels[m * len(couplings) + c],
            a,
            couplings[c],
            modes[m],
            problem.solve(penalties[c], alphas[a], verbose=self.verbose),
        )
        if problems and automatic and len(self.tasks) > 1 and not whole.is_kernel:
            best = self._beyond_isotropic(best, paths[0], problems, candidates.alphas is None)
        if candidates.alphas is not None:
            _warn_at_the_edge(best)
        return best

    @cached_property
    def _scales(self) -> Scales:
        return Scales.of(self.sample.whole, self.sample.counts.sum(), self.task_weight)

    @cached_property
    def _divided(self) -> tuple[Data | Moments, list[Fold]]:
        return self.sample.folds()

    @cached_property
    def _folds(self) -> list[Fold]:
        usable = [each for each in self._divided[1] if all(p.task_weights.any() for p in each)]
        if not usable:
            raise ValueError(
                "no fold of cv has observed targets both to train on and to test on; "
                "cross-validation needs more than 1 sample"
            )
        if self.task_weight == "mean":
            return [Fold(train, test.mean_weighted()) for train, test in usable]
        return usable

    def _by_likelihood(self, modes: list[Intercept]) -> Chosen:
        whole, rows, mode = self.sample.whole, self.sample.rows, modes[-1]
        assert isinstance(whole, Entries | Moments)
        posterior, alpha, coupling = likeliest(whole, self.sample.counts, mode)
        roots, (_, basis, ratio) = posterior.roots, posterior.prior
        alphas = alpha * _STEP ** np.array([-1, 0, 1])
        if isinstance(rows, Entries):
            beside = (MixedFit(roots, basis * _STEP**k, ratio) for k in (0.5, -0.5))
            errors = [fit.leave_one_out(rows) for fit in (next(beside), posterior, next(beside))]
        else:
            errors = self._on_folds(coupling, mode, alphas)
        solution, label = posterior.solution(), _labels([coupling], modes)[-1]
        fit = Fit(solution, coupling._penalty(self.tasks), [], solution)
        best = Chosen(alphas, {label: np.array(errors)}, label, 1, coupling, mode, fit, posterior)
        if can_afford_to_learn(whole):
            freedom = np.trace(posterior.precision) / roots.counts.sum()
            if room_to_learn(posterior.scores(), freedom) > _WORTH_LEARNING:
                return self._or_learned(best, modes)
        return best

    def _on_folds(self, coupling: Any, mode: Intercept, alphas: FloatArray) -> list[float]:
        """Return the errors of one fixed coupling, with the scales that it may bring."""
        scaling = scaling_of(coupling, mode, self.sample.whole.n_features)

        def problem(source: Data | Moments, mode: Intercept) -> Problem:
            return self.problem(source, mode, **scaling)

        penalties = [as_coupling(coupling)._penalty(self.tasks)]
        errors = fold_errors(
            self._folds, problem, [mode], penalties, alphas, local=False, verbose=False
        )
        return list(errors[0, 0])

    def _beyond_isotropic(
        self, best: Chosen, path: LeaveOneOut, problems: dict[Intercept, Problem], free: bool
    ) -> Chosen:
        """Try a penalty for each target, and if the alphas are `free`, a learned coupling."""
        modes, data = list(problems), path.data
        each, n = path.task_errors(best.alphas)[0], np.count_nonzero(data.weight)
        each = np.where(np.isfinite(each), each, np.inf).clip(min=1e-300)
        places, common = each.argmin(axis=0), each.sum(axis=1).argmin()
        # In logarithms, so that every target counts whatever its unit; each choice costs its AIC.
        gain = np.log(each[common] / each.min(axis=0)).mean() - 2 / n
        to_beat = np.log(each[common].sum() / data.task_weights.sum() / (best.error or 1e-300))
        if gain > to_beat and best.alphas[0] > 0:
            middle = int(np.sort(places)[len(places) // 2])
            coupling = Separate(best.alphas[places] / best.alphas[middle])
            errors = np.full(len(best.alphas), np.nan)
            shifts = range(-places.min(), len(errors) - places.max()) if free else [0]
            for shift in shifts:
                errors[middle + shift] = each[places + shift, np.arange(len(places))].sum()
            label = _labels([coupling], modes)[0]
            tried = best.errors | {label: errors / data.task_weights.sum()}
            best = best._replace(errors=tried)
            if tried[label][middle] < best.error:
                fit = problems[modes[0]].solve(coupling._penalty(self.tasks), best.alphas[middle])
                best = Chosen(best.alphas, tried, label, middle, coupling, modes[0], fit)
        if free and n > 4 and can_afford_to_learn(self.sample.whole):
            residual = data.y - data.predict(best.fit.solution)
            if room_to_learn(*path.scores(residual, best.alpha)) > _WORTH_LEARNING:
                return self._or_learned(best, modes)
        return best

    def _or_learned(self, best: Chosen, modes: list[Intercept]) -> Chosen:
        """Set a learned coupling against `best` on folds, since it would see a row left out."""
        whole, learned = self._divided[0], self._scales.learned(len(self.tasks))
        coef = best.fit.solution.coef
        squares = np.sum(np.square(coef - learned.shared_mean * coef.mean(axis=0)))
        (rival,) = self._on_folds(best.coupling, best.intercept, np.array([best.alpha]))
        if not (squares and rival):
            return best
        # The penalty that a singular value of typical size would get in a normal prior.
        penalty = (
            rival * self._scales.unit * max(coef.shape) * (min(coef.shape) / squares) ** (2 / 3)
        )
        steps = np.arange(-_REACH, _REACH + 1)
        alphas = np.sqrt(penalty**3 / (2 * learned.gamma)) * _STEP ** (steps - 1)
        options: dict[str, Any] = {"local": True, "first": _REACH, "verbose": self.verbose}
        unknown = [learned._penalty(self.tasks)]
        errors = fold_errors(self._folds, self.problem, modes, unknown, alphas, **options)
        m, _, a = _least(errors)

        # Only alpha² gamma matters, so the best of this path can be put at the alpha of `best`.
        learned = Learned(
            float(learned.gamma * (alphas[a] / best.alpha) ** 2), 2, learned.shared_mean
        )
        labels, first = _labels([learned], modes), best.place - a
        paths = [(label, 0, path) for label, path in best.errors.items()]
        scaled = errors[:, 0] * best.error / rival  # to the level of leaving one row out
        paths += [(label, first, path) for label, path in zip(labels, scaled, strict=True)]
        places = np.concatenate([at + np.flatnonzero(~np.isnan(path)) for _, at, path in paths])
        span = np.arange(places.min(), places.max() + 1)
        tried = {
            label: np.append(path, np.nan)[
                np.where(span < at, -1, np.minimum(span - at, len(path)))
            ]
            for label, at, path in paths
        }
        grid = best.alpha * _STEP ** (span - best.place)
        best = best._replace(alphas=grid, errors=tried, place=best.place - span[0])
        if errors[m, 0, a] >= rival:
            return best
        problem = self.problem(whole, modes[m])
        fit = problem.solve(learned._penalty(self.tasks), best.alpha, verbose=self.verbose)
        return Chosen(grid, tried, labels[m], best.place, learned, modes[m], fit)


def _least(errors: FloatArray) -> tuple[int, ...]:
    if not np.isfinite(errors).any():
        raise ValueError("the validation errors overflow float64; scale X and y nearer to 1")
    first = np.argmax(errors <= np.nanmin(errors) + _TIE * abs(np.nanmin(errors)))
    return tuple(map(int, np.unravel_index(first, errors.shape)))


def _warn_at_the_edge(best: Chosen) -> None:
    path, last = best.errors[best.label], len(best.alphas) - 1
    if last < 2 or 0 < best.place < last or best.alpha == 0:
        return
    if best.error < (1 - _STILL_FALLING) * path[last - 1 if best.place else 1]:
        warnings.warn(
            f"the best alpha, {best.alpha:g}, is the {'largest' if best.place else 'least'} of "
            "alphas, and the error still falls there; extend alphas, or leave them out",
            stacklevel=6,
        )


def _labels(couplings: list[Any], modes: list[Intercept]) -> list[str]:
    """Name each pair of an intercept and a coupling."""
    names: list[str] = []
    for coupling in couplings:
        if isinstance(coupling, Isotropic):
            name = f"Isotropic({coupling.strength:g})"
        elif isinstance(coupling, Coupling | str):
            name = type(as_coupling(coupling)).__name__
        else:
            name = "independent" if coupling is None else "matrix"
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    suffixes = [""] if len(modes) == 1 else [", free intercept", ", coupled intercept"]
    return [name + suffix for suffix in suffixes for name in names]
