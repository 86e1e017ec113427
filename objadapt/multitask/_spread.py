"""The predictive standard deviation of a ridge fit, read as a Bayesian linear model."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._couplings import Learned
from objadapt.multitask._data import Entries, divide
from objadapt.multitask._moments import Moments, times
from objadapt.multitask._search import Chosen, Sample
from objadapt.multitask._solvers import mixed
from objadapt.multitask._solvers.evidence import FREE
from objadapt.multitask._solvers.learned import kappa
from objadapt.multitask._solvers.linalg import spectrum

_CHUNK_VALUES = 1 << 18


@storable("SharedUncertainty")
class SharedUncertainty(NamedTuple):
    """With shared inputs, the doubt about each task along each principal component, over σ²."""

    origin: FloatArray
    vectors: FloatArray
    variances: FloatArray  # (T, d)
    level: float  # the intercept's

    def at(self, X: Any, task: IndexArray | None) -> FloatArray:
        """Return the variance of each row's prediction: for its `task`, or for every task."""
        parts, step = [], _CHUNK_VALUES // len(self.origin) + 1
        for rows in (slice(first, first + step) for first in range(0, X.shape[0], step)):
            block = X[rows].toarray() if sparse.issparse(X) else X[rows]
            squares = np.square((block - self.origin) @ self.vectors)
            if task is None:
                parts.append(squares @ self.variances.T)
            else:
                parts.append(np.sum(squares * self.variances.take(task[rows], 0, mode="clip"), 1))
        return self.level + np.concatenate(parts)


@storable("PredictiveSpread")
@dataclass(frozen=True)
class Spread:
    """Each task's noise variance, then a new task's; and the doubt about the functions."""

    noise: FloatArray
    doubt: mixed.Uncertainty | SharedUncertainty | None

    def std(self, X: Any, task: IndexArray | None, n_outputs: int | None) -> FloatArray:
        """Return one value for each row and its `task`, or else for each row and output."""
        n = X.shape[0]
        if task is not None:
            return np.sqrt(self.noise[task] * (1 + (self.doubt.at(X, task) if self.doubt else 0)))
        assert n_outputs is not None
        doubt = np.zeros((n, n_outputs))
        if isinstance(self.doubt, SharedUncertainty):
            doubt = self.doubt.at(X, None)
        elif self.doubt is not None:
            row, output = np.divmod(np.arange(n * n_outputs), n_outputs)
            doubt = self.doubt.at(X, output, row).reshape(n, n_outputs)
        return np.sqrt(self.noise[:n_outputs] * (1 + doubt))


def spread_of(sample: Sample, chosen: Chosen, task_weight: str | None) -> Spread:
    """Return the spread around the fit that was `chosen`."""
    whole, counts = sample.whole, sample.counts
    if task_weight == "mean":
        whole = whole.mean_weighted()
    if isinstance(whole, Moments) and whole.shared:
        return _of_shared_inputs(whole, counts[0], chosen)
    posterior = chosen.posterior
    if posterior is None and isinstance(whole, Entries | Moments):
        posterior = _stand_in(whole, counts, chosen)
    if posterior is None:  # too wide for anything but the validation error
        return Spread(np.full(len(counts) + 1, chosen.error), None)
    squares = posterior.task_squares()
    if task_weight == "mean":  # the weights were no statement about the noise
        squares *= counts * posterior.roots.unit
    noise = _noise_levels(squares, counts * posterior.residual_share())
    if chosen.posterior is None:
        noise = _calibrated(noise, counts, np.trace(posterior.precision), chosen.error)
    return Spread(noise, posterior.uncertainty())


def _of_shared_inputs(moments: Moments, n: int, chosen: Chosen) -> Spread:
    centre, unit = chosen.intercept is not False, moments.task_weights[0] / n
    s2, vectors = spectrum(moments.normal_equations(centre)[0][0])
    variances = chosen.fit.penalty.variances(s2.clip(min=0), chosen.alpha)
    W, intercept = chosen.fit.solution
    squares = np.sum(W * (times(moments.xx, W) - 2 * moments.xy), axis=1) + moments.yy
    squares += moments.task_weights * np.square(W @ moments.x_mean[0] + intercept - moments.y_mean)
    noise = _noise_levels(squares.clip(min=0) / unit, (n - centre - variances @ s2).clip(min=0.5))
    if chosen.fit.curve:
        noise = _calibrated(
            noise, np.full(len(W), n), np.sum(centre + variances @ s2), chosen.error
        )
    origin = moments.x_mean[0] * centre
    return Spread(noise, SharedUncertainty(origin, vectors, unit * variances, float(centre / n)))


def _stand_in(
    whole: Entries | Moments, counts: IndexArray, chosen: Chosen
) -> mixed.MixedFit | None:
    """Return the mixed model that equals the fit; for a graph or clusters, the nearest one."""
    T, d = whole.n_tasks, whole.n_features
    if not mixed.fits(counts, d):
        return None
    roots = mixed.Roots.of(whole, counts, centre=chosen.intercept is True)
    penalty, (coef, intercept) = chosen.fit.penalty, chosen.fit.solution
    common = penalty.apply(np.ones((T, 1))).mean()
    spread = max((penalty.diagonal().sum() - common) / max(T - 1, 1), common)
    widest = divide(np.sqrt([FREE]), roots.sizes[:-1])
    basis = np.minimum(np.sqrt(roots.unit / max(chosen.alpha * spread, 1e-300)), widest)
    ratio = np.clip((spread / max(common, 1e-9 * spread, 1e-300) - 1) / T, 1e-9, None)
    if chosen.intercept != "coupled":
        basis[0] = widest[0] * chosen.intercept
    if isinstance(chosen.coupling, Learned | str) and chosen.alpha and chosen.fit.curve:
        # The same optimum has a d x d covariance in the place of A.
        unknown = (chosen.coupling if isinstance(chosen.coupling, Learned) else Learned())._penalty(
            counts
        )
        W = np.column_stack([intercept * (chosen.intercept == "coupled"), coef])
        values, vectors = spectrum((W := W - unknown.shared_mean * W.mean(axis=0)).T @ W)
        values = (values.clip(min=0) + 1e-13 * values.max()) ** (1 / (unknown.power + 1))
        level, basis = (
            basis[0],
            vectors * np.sqrt(roots.unit * values / chosen.alpha / kappa(unknown, chosen.alpha)),
        )
        if chosen.intercept != "coupled":
            basis = np.column_stack(
                [level * np.eye(d + 1, 1), basis * (np.arange(d + 1) > 0)[:, None]]
            )
        ratio = 1e6 if unknown.shared_mean else 1e-9
    if chosen.intercept == "coupled":
        roots = roots.less(whole.pooled_y())
    return mixed.MixedFit(roots, basis, float(ratio))


def _calibrated(noise: FloatArray, counts: IndexArray, parameters: Any, error: float) -> FloatArray:
    """Scale `noise` to give the validation `error`, for a prior that was not fitted to it."""
    left = max(1 - parameters / counts.sum(), 0.05)
    return noise * (error * left / (np.average(noise[:-1], weights=counts) or 1))


def _noise_levels(squares: FloatArray, freedom: Any) -> FloatArray:
    """Return each task's σ², then a new task's. They differ only as far as the data shows."""
    pooled = squares.sum() / freedom.sum()
    known = (freedom >= 1) & (squares > 0)
    levels = np.full(len(squares) + 1, pooled)
    if known.sum() > 1:
        half = freedom[known] / 2
        logs, doubt = np.log(squares[known] / 2) - special.digamma(half), special.polygamma(1, half)
        mean = np.average(logs, weights=1 / doubt)
        between = max(np.average(np.square(logs - mean) - doubt, weights=1 / doubt), 0)
        share = between / (between + doubt)
        own = np.exp(share * (logs - mean) + share * doubt / 2)
        levels[:-1][known] = own * np.sum(squares[known] / own) / freedom[known].sum()
    return levels
