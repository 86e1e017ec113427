"""One ridge model for each arm of a contextual bandit."""

from typing import Any

import numpy as np
import scipy  # which loads `linalg` on first use
from numpy.typing import ArrayLike

from objadapt._core.duels.arms import ArmStates
from objadapt._data.arrays import as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_count, check_real

_MOST_VALUES = 1 << 29  # 4 GB
_LARGEST = 1e100


@storable("RidgeArms")
class RidgeArms:
    """One ridge model an arm, for LinUCB and linear Thompson sampling.

    Arm a has Zₐ = lam·I + Σ xxᵀ over its own updates, and θₐ = Zₐ⁻¹ Σ reward·x. It keeps a
    triangular factor of Zₐ, in float64, which stays accurate for features in any units.

    Parameters
    ----------
    n_arms, d : int
        The numbers of arms and of features.
    lam : float, default=1.0
        The ridge penalty, above 0.

    Examples
    --------
    >>> arms = RidgeArms(2, 1)
    >>> arms.update(0, [1.0], 3.0)
    >>> mean, width = arms.scores([1.0])
    >>> mean, (mean + 2 * width).argmax().item()
    (array([1.5, 0. ]), 0)
    """

    def __init__(self, n_arms: int, d: int, lam: float = 1.0) -> None:
        n_arms, d = check_count("n_arms", n_arms), check_count("d", d)
        self.lam = check_real("lam", lam, low=0, strict=True)
        check_real("lam", lam, low=1 / _LARGEST, high=_LARGEST)
        size = d * (d + 3) // 2
        if (values := (n_arms + 7) * size) > _MOST_VALUES:
            raise ValueError(
                f"{n_arms:,} arms of {d:,} features would take {8e-9 * values:,.0f} GB,"
                " and the limit is 4; use fewer of either"
            )
        factor = np.zeros(size)
        factor[np.arange(1, d + 1).cumsum() - 1] = 1 / self.lam
        self._states = ArmStates(np.broadcast_to(factor, (n_arms, size)), d)

    @property
    def n_arms(self) -> int:
        """The number of arms."""
        return self._states.n_arms

    @property
    def d(self) -> int:
        """The number of features."""
        return self._states.d

    @property
    def coef_(self) -> FloatArray:
        """Each arm's θ, of shape (n_arms, d). It is solved for on each access."""
        d, factors = self.d, self._states.factors()
        coef, L, lower = factors[:, -d:].copy(), np.zeros((d, d)), np.tril_indices(d)
        for theta, factor in zip(coef, factors, strict=True):
            L[lower] = factor[:-d]
            theta[:] = scipy.linalg.solve_triangular(L.T, theta, unit_diagonal=True)
        return coef

    def scores(self, x: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Return every arm's mean θₐ·x and width √(xᵀZₐ⁻¹x).

        Parameters
        ----------
        x : array-like of shape (d,) or (n_arms, d)
            One context for all the arms, or one for each.

        Returns
        -------
        mean, width : ndarray of shape (n_arms,)
        """
        found = self._states.scores(x) or self._states.scores(self._context(x))
        assert found is not None
        return found

    def update(self, arm: int, x: ArrayLike, reward: float) -> None:
        """Learn from one reward, in O(d²).

        Parameters
        ----------
        arm : int
            The arm that was pulled, from 0.
        x : array-like of shape (d,) or (n_arms, d)
            As in `scores`.
        reward : float
            What it gave.
        """
        if not self._states.update(arm, x, reward):
            arm = check_count("arm", arm, low=0, high=self.n_arms - 1)
            value = as_floats("reward", reward, ndim=0).item()
            value = check_real("reward", value, low=-_LARGEST, high=_LARGEST)
            self._states.update(arm, self._context(x), value)

    def _context(self, x: Any) -> FloatArray:
        context = as_floats("x", x)
        if context.shape not in ((self.d,), (self.n_arms, self.d)):
            raise ValueError(
                f"x must have shape ({self.d},) or ({self.n_arms}, {self.d}); got {context.shape}"
            )
        if abs(context).max() > _LARGEST:
            raise ValueError(f"x has a value beyond {_LARGEST:g}, whose square is unsafe; scale it")
        return context.view(np.float64)

    def __repr__(self) -> str:
        return f"RidgeArms({self.n_arms}, {self.d}, lam={self.lam!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"factors": self._states.factors(), "d": self.d, "lam": self.lam}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.lam = state["lam"]
        self._states = ArmStates(as_floats("factors", state["factors"], ndim=2), state["d"])
