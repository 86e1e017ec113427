"""Leave-one-out errors of shared inputs, for a whole path from one factorisation.

After the rotation each column is a ridge fit, whose residual without row i is its residual divided
by 1 - h_i. The squared errors of a row add up to the same in any rotation.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Complete, divide, shift_features
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Blocks, Penalty
from objadapt.multitask._solvers.linalg import spectrum
from objadapt.multitask._solvers.rotation import SharedKernel

Intercept = bool | str

# Residuals are formed for this many values at a time.
_CHUNK_VALUES = 1 << 17


class LeaveOneOut(ABC):
    """The errors of `data` under each kind of intercept in `modes`."""

    s2: FloatArray  # the spectrum of the inputs
    P: FloatArray  # their principal components, as orthogonal columns

    def __init__(self, data: Complete, modes: list[Intercept]) -> None:
        self.data, self.modes = data, modes
        weight = data.weight[:, 0]
        self.root, self.offset = np.sqrt(weight), data.pooled_y()
        # A coupled intercept centres y on the pooled mean, which moves by this without row i.
        self.drift = divide(weight * (data.y.mean(axis=1) - self.offset), weight.sum() - weight)
        self._deviations: dict[float, FloatArray] = {}

    def errors(self, penalty: Penalty, alphas: FloatArray) -> FloatArray:
        """Return Σ ω residual², with one row a mode. Every call must bring the same `alphas`."""
        V = np.column_stack([self.data.y.T, np.ones(penalty.n_tasks)])
        if not (isinstance(penalty, Blocks) and len(penalty.spread) == 1):
            V, sigmas = penalty.rotate(V), penalty.eigenvalues
            parts = (
                self._errors(V[sigmas == s, :-1], V[sigmas == s, -1], s * alphas).sum(axis=2)
                for s in np.unique(sigmas)
            )
            return sum(parts, np.zeros(1))
        # Isotropic couplings differ only on the mean task, so the deviations are done once.
        mean, spread = V.mean(axis=0, keepdims=True), penalty.spread[0]
        if spread not in self._deviations:
            apart = self._errors((V - mean)[:, :-1], np.zeros(len(V)), spread * alphas)
            self._deviations[spread] = apart.sum(axis=2)
        on_mean = self._errors(mean[:, :-1], np.ones(1), penalty.common[0] * alphas)
        return self._deviations[spread] + len(V) * on_mean[:, :, 0]

    def task_errors(self, alphas: FloatArray) -> FloatArray:
        """Return the errors of independent tasks, by mode, alpha and task."""
        return self._errors(self.data.y.T, np.ones(self.data.n_tasks), alphas)

    def scores(self, residual: FloatArray, alpha: float) -> tuple[FloatArray, float]:
        """Return the arguments of `room_to_learn`, for a fit at `alpha` with that `residual`.

        The targets are whitened by their noise: signals as alike as the noise gain nothing.
        """
        Y = self.data.y - self.data.task_means(self.data.y)
        share = self.s2.clip(min=0) / (self.s2.clip(min=0) + alpha)
        noise = (residual.T * self.root**2) @ residual
        values, vectors = spectrum(noise + 0.05 * np.diag(noise.diagonal()))
        scores = (Y.T * self.root) @ self.P[:, share > 0.05]
        scores = divide(vectors, np.sqrt(values.clip(min=0))).T @ (scores - scores.mean(axis=0))
        freedom = share.sum() / np.count_nonzero(self.root)
        return divide(scores, np.linalg.norm(scores, axis=0)), freedom

    @abstractmethod
    def _errors(self, Y: FloatArray, ones: FloatArray, shifts: FloatArray) -> FloatArray:
        """Return the errors by mode, shift and row of `Y`; `ones` is the rotated constant."""


def _floored(shifts: FloatArray, s2: FloatArray) -> FloatArray:
    """Take no penalty as the limit of a small one, so that an interpolating fit has an error."""
    least = s2[s2 > 0].min(initial=np.inf)
    return np.where(shifts > 0, shifts, 1e-7 * least if np.isfinite(least) else 1.0)


class PrimalLeaveOneOut(LeaveOneOut):
    """From the centred Gram matrix, which serves all three kinds of intercept.

    The free intercept is b = vᵀy, with variance q. Penalising it by λb² changes the hat matrix by
    -κ vvᵀ, with κ = 1 / (q + 1/λ); an infinite penalty leaves no intercept.
    """

    def __init__(self, data: Complete, modes: list[Intercept], moments: Moments) -> None:
        super().__init__(data, modes)
        s2, Q = spectrum(moments.xx[0])
        self.s2, self.total = s2.clip(min=0), moments.task_weights[0]
        self.mean = moments.x_mean[0] @ Q
        if sparse.issparse(data.X):
            X, origin = shift_features(data.X, data.weight[:, 0])
            self.P = X @ Q - (moments.x_mean[0] - origin) @ Q
        else:
            self.P = (data.X - moments.x_mean) @ Q
        self.P *= self.root[:, None]
        self.P[:, self.s2 == 0] = 0

    def _errors(self, Y: FloatArray, ones: FloatArray, shifts: FloatArray) -> FloatArray:
        shifts = _floored(shifts, self.s2)[:, None]
        gains, y_mean = 1 / (self.s2 + shifts), Y @ self.data.weight[:, 0] / self.total
        Y = (Y - y_mean[:, None]) * self.root
        coef = gains[:, None, :] * (Y @ self.P)  # (alphas, tasks, d)
        free = y_mean - coef @ self.mean
        q = 1 / self.total + (gains @ np.square(self.mean))[:, None]
        directions = np.stack([free, np.broadcast_to(ones, free.shape)], axis=2)

        errors = np.zeros((len(self.modes), *free.shape))
        step = max(_CHUNK_VALUES // max(free.size, len(self.s2)), 64)
        for first in range(0, len(self.P), step):
            rows = slice(first, first + step)
            P, root = self.P[rows], self.root[rows]
            residual = (coef.reshape(-1, P.shape[1]) @ P.T).reshape(*free.shape, -1)
            np.subtract(Y[:, rows], residual, out=residual)
            unexplained = 1 - root**2 / self.total - gains @ np.square(P).T
            v, squares = root / self.total - (gains * self.mean) @ P.T, np.square(residual)
            for m, mode in enumerate(self.modes):
                kappa = 0 if mode is True else 1 / (q + (1 / shifts if mode else 0))
                weight = divide(np.ones(1), np.square(unexplained + kappa * v * v))
                errors[m] += (squares @ weight[:, :, None])[:, :, 0]
                if mode is True:
                    continue
                # The residual gains κv (free + level ones); expand its square.
                level = self.drift[rows] - self.offset if mode else np.zeros(1)
                pull = (kappa * v)[:, :, None] * np.stack(np.broadcast_arrays(1, level), axis=1)
                weighted = weight[:, :, None] * pull
                moved = 2 * residual @ weighted + directions @ (pull.swapaxes(1, 2) @ weighted)
                errors[m] += np.sum(moved * directions, axis=2)
        return errors


class DualLeaveOneOut(LeaveOneOut):
    """From the kernel matrix, for one kind of intercept: the residual is c_i / (K + λI)⁻¹_ii."""

    def __init__(self, data: Complete, mode: Intercept, system: SharedKernel) -> None:
        super().__init__(data, [mode])
        self.system = system
        self.s2, self.P = system.equations.eigen
        self._squares = np.square(self.P)

    def _errors(self, Y: FloatArray, ones: FloatArray, shifts: FloatArray) -> FloatArray:
        system, coupled = self.system, self.modes[0] == "coupled"
        shifts = _floored(shifts, self.s2)[:, None]
        gains = divide(np.ones(1), self.s2 + shifts)
        diagonal = gains @ self._squares.T
        diagonal -= np.square(system.constant) / (system.constant_eigenvalue + shifts)
        Y = (Y - self.offset * ones[:, None] * coupled) * self.root
        Z = (Y - np.outer(Y @ system.constant, system.constant)) @ self.P
        drift = self.drift * ((gains * (self.root @ self.P)) @ self.P.T) if coupled else None

        errors = np.empty((len(shifts), len(Y)))
        step = max(8 * _CHUNK_VALUES // Y.size, 1)
        for first in range(0, len(shifts), step):
            part = slice(first, first + step)
            c = ((gains[part, None, :] * Z).reshape(-1, len(self.P)) @ self.P.T).reshape(
                -1, *Y.shape
            )
            if drift is not None:
                c += ones[:, None] * drift[part, None, :]
            errors[part] = (c * c @ divide(np.ones(1), diagonal[part, :, None] ** 2))[:, :, 0]
        return errors[None]
