"""Penalties by marginal likelihood: Fisher scoring on the log variances of a mixed model.

With each feature over its standard deviation, feature j has the log variance slope + tilt u_j + ε_j
in a task's deviation, and mean + tilt u_j + ε_j in the shared mean. u_j is the log of the feature's
own variance, so a tilt of 1 gives back the units in which the features came. The intercept has a
variance of its own. The ε_j stay 0 unless the data asks for them.
"""

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import divide
from objadapt.multitask._solvers.linalg import solve_symmetric
from objadapt.multitask._solvers.mixed import MixedFit, Roots

SLOPE, MEAN, LEVEL, TILT, EACH = range(5)

# A deviation this many times the noise is as good as free; beyond it leverages lose their digits.
FREE = 1e5
# T times the ratio of the variances stays below this, since `Isotropic` holds 1 - its inverse.
_WIDEST_RATIO = 1e9
_TILT_SD = 0.5
_EACH_SD = 0.75  # of ε. The likelihood often prefers more, but predictions do not
_LONGEST_STEP = 3.0
_MAX_STEPS = 30
# Scoring ends when a step promises less than this, or than this much for each observation.
_LEAST_GAIN, _LEAST_GAIN_EACH = 0.05, 4e-5


class _Scoring:
    """The log posterior of the parameters, and its maximisation."""

    def __init__(self, roots: Roots, intercept: bool | str) -> None:
        self.roots, sizes = roots, roots.sizes[1:-1]
        self.n, self.n_tasks = roots.counts.sum(), len(roots.counts)
        self.tolerance = max(_LEAST_GAIN, _LEAST_GAIN_EACH * self.n)
        # Over its own standard deviation, a rare flag would be expected to have a huge effect.
        flag = np.isclose(np.square(sizes), roots.origin * (1 - roots.origin), 1e-9, 0)
        sizes = np.where(flag & (sizes > 0), 0.5, sizes)
        self.scales = np.append(bool(intercept), divide(np.ones(1), sizes))
        used, d = sizes > 0, len(sizes)
        tilt = np.zeros(d)
        if used.any():
            tilt[used] = 2 * np.log(sizes[used] / np.median(sizes[used]))
        # From the parameters to the log variances: of a deviation, and then of the mean.
        own = np.zeros((d + 1, EACH + d))
        own[0, LEVEL], own[1:, SLOPE], own[1:, TILT], own[1:, EACH:] = 1, 1, tilt, np.eye(d)
        self.ratio = np.zeros(EACH + d)
        self.ratio[[MEAN, SLOPE]] = 1, -1
        self.map = np.vstack([own, own + self.ratio])
        self.precision = np.zeros(EACH + d)
        self.precision[:EACH] = 1e-3, 1e-3, 1e-3, _TILT_SD**-2
        self.moving = np.arange(EACH + d) < EACH
        self.moving[LEVEL] = intercept == "coupled"
        width = max(used.sum(), 1)
        self.origin = np.zeros(EACH + d)
        self.origin[:TILT] = np.log([0.05 / width, 2 / width, FREE if intercept is True else 0.2])

    def bounded(self, point: FloatArray) -> FloatArray:
        point = point.copy()
        point[TILT] = np.clip(point[TILT], 0, 1)
        least = np.log(1e-3 / self.n / len(self.scales))
        point[:TILT] = point[:TILT].clip(least, np.log([FREE, 1e10 / self.n, FREE]))
        point[SLOPE] = max(point[SLOPE], point[MEAN] - np.log(_WIDEST_RATIO / self.n_tasks))
        return point

    def evaluate(self, point: FloatArray) -> tuple[float, MixedFit]:
        variances = np.exp(np.minimum(self.map[: len(self.scales)] @ point, np.log(FREE)))
        fit = MixedFit(
            self.roots, self.scales * np.sqrt(variances), float(np.exp(self.ratio @ point))
        )
        return fit.log_likelihood - float(self.precision @ np.square(point - self.origin)) / 2, fit

    def slopes(self, point: FloatArray, fit: MixedFit) -> tuple[FloatArray, FloatArray]:
        gradient, fisher = fit.slopes()
        gradient = gradient @ self.map - self.precision * (point - self.origin)
        return gradient, self.map.T @ fisher @ self.map

    def step(self, point: FloatArray, gradient: FloatArray, fisher: FloatArray) -> FloatArray:
        """Return the scoring step, in the parameters that no bound holds."""
        nudged = point + 1e-6 * np.sign(gradient) * self.moving
        free = self.moving & (np.abs(self.bounded(nudged) - nudged) < 5e-7)
        step, curvature = (
            np.zeros(len(point)),
            (fisher + np.diag(self.precision))[np.ix_(free, free)],
        )
        if free.any():
            damping = np.abs(gradient[free]) / (4 * _LONGEST_STEP)
            step[free] = solve_symmetric(curvature + np.diag(damping), gradient[free])
        return step

    def climb(self) -> tuple[FloatArray, MixedFit]:
        point = self.bounded(self.origin)
        value, fit = self.evaluate(point)
        for _ in range(_MAX_STEPS):
            gradient, fisher = self.slopes(point, fit)
            step = self.step(point, gradient, fisher)
            if gradient @ step < 20 * self.tolerance and self.release(gradient, fisher):
                step = self.step(point, gradient, fisher)
            if gradient @ step < 2 * self.tolerance:
                break
            step = self.shaped(step)
            for _ in range(4):
                trial = self.bounded(point + step)
                new_value, new_fit = self.evaluate(trial)
                if new_value > value:
                    break
                step /= 3
            else:
                break
            point, value, fit = trial, new_value, new_fit
        return point, fit

    def shaped(self, step: FloatArray) -> FloatArray:
        """Shorten a long step. Common variances move as such, being nearer a parabola than logs."""
        if self.moving[-1]:
            return step / max(np.abs(self.map @ step).max() / _LONGEST_STEP, 1)
        return np.append(np.log1p(step[:TILT].clip(min=np.expm1(-_LONGEST_STEP))), step[TILT:])

    def release(self, gradient: FloatArray, fisher: FloatArray) -> bool:
        """Let each feature have its own variance, if Laplace's approximation favours that."""
        if self.moving[-1]:
            return False
        common = fisher[:EACH, :EACH] + np.diag(self.precision[:EACH])
        cross = np.linalg.pinv(common) @ fisher[:EACH, EACH:]
        values, vectors = np.linalg.eigh(fisher[EACH:, EACH:] - fisher[EACH:, :EACH] @ cross)
        squares = np.square((gradient[EACH:] - gradient[:EACH] @ cross) @ vectors)
        variance, values = _EACH_SD**2, values.clip(min=0)
        gain = np.sum(squares / (values + 1 / variance) - np.log1p(variance * values)) / 2
        if gain < max(2, 5 * self.tolerance):
            return False
        self.precision[EACH:], self.moving[EACH:] = 1 / variance, True
        return True


def most_likely(roots: Roots, intercept: bool | str) -> MixedFit:
    """Return the fit at the variances that make the data most likely."""
    return _Scoring(roots, intercept).climb()[1]


def room_to_learn(scores: FloatArray, freedom: float) -> float:
    """Estimate the share of the error that a learned coupling could save.

    `scores` has a row for each task, and independent entries of one variance if the tasks vary
    alike in all directions. Its spectrum then ends at the edge of Marchenko and Pastur. What lies
    beyond can be shared, out of the `freedom`: the fit's effective parameters for an observation.
    """
    if min(scores.shape) < 2 or not scores.any():
        return 0.0
    values = np.square(np.linalg.svd(scores, compute_uv=False))
    edge = np.sum(np.sqrt(scores.shape)) ** 2 * values.sum() / scores.size
    return float(freedom * np.sum((values - edge).clip(min=0)) / values.sum())
