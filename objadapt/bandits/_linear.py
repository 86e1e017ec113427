"""Samplers that take an arm's value to be θ·u, for its point u on a sphere.

Their steps are in ``_core/duels/linear_bandits.pyx``, which follows the paper's equations.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.duels.linear_bandits import DL2MState, LinearState, ThompsonState
from objadapt._utils.state import storable
from objadapt._utils.validation import (
    FloatArray,
    Seed,
    check_choice,
    check_count,
    check_real,
    draw_seed,
)
from objadapt.bandits._base import Sampler
from objadapt.domains import Domain, Weights
from objadapt.domains.coordinates import geometry_of


class _LinearSampler(Sampler):
    """Draws a plausible θ, and sets the best arm for it against the arm before."""

    meets_previous = True
    _arrays: ClassVar[tuple[str, ...]] = ("theta", "S", "previous")
    _scalars: ClassVar[tuple[str, ...]] = ("stream", "n_answers")
    _state: LinearState

    @property
    def n_answers(self) -> int:
        """The number of answers told so far."""
        return self._state.n_answers

    @property
    def theta_(self) -> FloatArray:
        """The estimate θ, in arm space: on a ball or a box it has k + 1 entries."""
        return self._state.get("theta")

    def ask(self) -> tuple[FloatArray, FloatArray]:
        """Return the weights of a challenger, then those of the last challenger or the start."""
        return self._state.ask()

    def tell(self, a: Weights, b: Weights, outcome: int) -> None:
        """Learn from one duel: +1 if `a` is better, -1 if `b` is, and 0 for a tie."""
        # The core takes float64 arrays and an int as they are. Anything else is checked here.
        if not self._state.tell(a, b, outcome):
            self._state.tell(*self._checked_duel(a, b, outcome))

    def recommend(self) -> FloatArray:
        """Return the weights with the largest θ·u, which need not have been shown."""
        if not self.n_answers or not self.theta_.any():
            return self.start.copy()
        geometry, theta = geometry_of(self.domain), self.theta_
        direction = np.where(geometry.signs, np.maximum(theta, 0), theta)
        if not direction.any():
            direction[theta.argmax()] = 1
        return geometry.from_arms(direction[None] / np.abs(direction).max())[0]

    def values(self, arms: ArrayLike) -> FloatArray:
        """Return θ·u for each row of weights."""
        points, _ = geometry_of(self.domain).to_arms(self._checked_arms("arms", arms))
        return (points * self.theta_).sum(axis=1)

    def challenger(
        self,
        rng: np.random.Generator,
        opponent: FloatArray,
        *,
        pending: Sequence[FloatArray] = (),
        failed: Sequence[FloatArray] = (),
    ) -> FloatArray:
        """Return the first draw that is clear of `pending` and `failed`, exploring ever wider."""
        avoid = self._checked_arms("pending and failed", [*pending, *failed])
        if not len(avoid):
            return self._state.draw(draw_seed(rng), 1.0)
        draws = np.array([self._state.draw(draw_seed(rng), 2.0 ** (i // 4)) for i in range(32)])
        return draws[np.minimum(self._clearance(draws, opponent, avoid), 0.75).argmax()]

    def _adopt(self, state: LinearState) -> None:
        state.stream = self.seed
        state.put("previous", self.start)
        self._state = state

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_state"}
        state |= {name: self._state.get(name) for name in self._arrays}
        return state | {name: getattr(self._state, name) for name in self._scalars}

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned = self._arrays + self._scalars
        vars(self).update({name: value for name, value in state.items() if name not in learned})
        self._reset()
        for name in self._arrays:
            self._state.put(name, state[name])
        for name in self._scalars:
            setattr(self._state, name, state[name])


@storable("DL2M")
class DL2M(_LinearSampler):
    """Dueling bandit learning for the logit model: Algorithm 1 of Ding and Zhou (2018).

    Each answer moves θ by one projected Newton step, in O(k²). It needs hundreds of answers to
    pull ahead of random search; with a few dozen, use `PreferenceGP`.

    Parameters
    ----------
    domain : Domain
        Where the weights live.
    c : float
        The amount of exploration under the practical rule.
    lam : float
        λ, the curvature before the first answer. A larger one makes smaller steps.
    exploration : {"practical", "theorem"}
        κ from Remark 1, or from Theorem 1, which has the regret bound but explores far more.
    delta : float
        The probability with which Theorem 1's bound may fail.
    horizon : int, optional
        Theorem 1's number of rounds. By default it doubles whenever it is passed.
    start : array-like or dict, optional
        The first arm. By default the centre of the domain.
    random_state : int, Generator or RandomState, optional
        Seeds the challengers.

    Examples
    --------
    >>> import objadapt as oa
    >>> sampler = oa.DL2M(oa.PositiveSphere(3), c=0.1, random_state=0)
    >>> for _ in range(200):
    ...     a, b = sampler.ask()
    ...     sampler.tell(a, b, 1 if a[0] > b[0] else -1)
    >>> int(sampler.recommend().argmax())
    0
    """

    _arrays = (*_LinearSampler._arrays, "Z")
    _scalars = (*_LinearSampler._scalars, "log_det")

    def __init__(
        self,
        domain: Domain,
        *,
        c: float = 0.05,
        lam: float = 1.0,
        exploration: str = "practical",
        delta: float = 0.05,
        horizon: int | None = None,
        start: Weights | None = None,
        random_state: Seed = None,
    ) -> None:
        check_choice("exploration", exploration, ("practical", "theorem"))
        self.c = check_real("c", c, low=0, strict=True)
        self.lam = check_real("lam", lam, low=1e-10, high=1e100)
        self.exploration = exploration
        self.delta = check_real("delta", delta, low=0, high=1, strict=True)
        self.horizon = None if horizon is None else check_count("horizon", horizon, high=2**53)
        super().__init__(domain, start=start, random_state=random_state)

    def _reset(self) -> None:
        delta = self.delta if self.exploration == "theorem" else 0
        self._adopt(DL2MState(geometry_of(self.domain), self.c, self.lam, delta, self.horizon or 0))


@storable("LinearThompson")
class LinearThompson(_LinearSampler):
    """Thompson sampling on DL²M's linear model, for many weights and many answers.

    It keeps a normal posterior over θ, updated by moment matching in O(k²) an answer, and so needs
    no exploration constant.

    Parameters
    ----------
    domain : Domain
        Where the weights live.
    start : array-like or dict, optional
        The first arm. By default the centre of the domain.
    random_state : int, Generator or RandomState, optional
        Seeds the challengers.
    """

    _PRIOR_LENGTH = 25.0  # of θ, in units of the judge's noise
    _EXPLORATION = 0.5  # of the posterior's spread; all of it costs more regret than it saves
    _LAPSE = 0.02  # the share of answers taken to be slips

    def _reset(self) -> None:
        geometry = geometry_of(self.domain)
        prior_sd = self._PRIOR_LENGTH / np.sqrt(geometry.n)
        self._adopt(ThompsonState(geometry, prior_sd, self._EXPLORATION, self._LAPSE))
