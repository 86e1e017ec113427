"""What every sampler offers to a user and to a Tuner."""

import copy
import numbers
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, Seed, as_generator, draw_seed
from objadapt.domains import Domain, Weights
from objadapt.domains.coordinates import discrete_weights, inside

TURNS = threading.Lock()  # held for a moment, while a sampler counts a question
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=TURNS.acquire, after_in_parent=TURNS.release, after_in_child=TURNS.release
    )


class Sampler(ABC):
    """The interface of all samplers. To write one, derive from `HistorySampler`.

    A user calls `ask`, `tell` and `recommend`. A `Tuner` replays its answers into `fresh` and then
    calls `values` and `challenger`, so `tell` must draw no random numbers.

    Parameters
    ----------
    domain : Domain
        Where the weights live.
    start : array-like or dict, optional
        The first arm. By default the centre of the domain.
    random_state : int, Generator or RandomState, optional
        Seeds the challengers.

    Attributes
    ----------
    seed : int
        The seed drawn from `random_state`.
    meets_previous : bool
        Whether a challenger meets the one before it, and not the best arm so far.
    searches_discrete : bool
        Whether it can search a box with an `Integer` or a `Choice`.
    """

    meets_previous: ClassVar[bool] = False
    searches_discrete: ClassVar[bool] = False

    def __init__(
        self, domain: Domain, *, start: Weights | None = None, random_state: Seed = None
    ) -> None:
        if not isinstance(domain, Domain):
            raise TypeError(
                "domain must be a Sphere, PositiveSphere, ShiftedBall, Simplex or Box, such as "
                f"objadapt.Box([(0, 1), (0, 1)]); got {domain!r}"
            )
        if (discrete := discrete_weights(domain)) and not self.searches_discrete:
            raise ValueError(
                f"{type(self).__name__} cannot search integers or choices, such as "
                f"{domain.names[min(discrete)]!r}; use 'gp' (PreferenceGP), 'random' "
                "(RandomChallenger), or a sampler of your own with searches_discrete = True"
            )
        self.domain = domain
        self.start = domain.center if start is None else domain.checked(start, "start")
        self.seed = draw_seed(as_generator(random_state))
        self._reset()

    @property
    @abstractmethod
    def n_answers(self) -> int:
        """The number of answers told so far."""

    @abstractmethod
    def ask(self) -> tuple[FloatArray, FloatArray]:
        """Return the weights of a challenger, then those of an arm shown before."""

    @abstractmethod
    def tell(self, a: Weights, b: Weights, outcome: int) -> None:
        """Learn from one duel between any two points of the domain, asked or not.

        Parameters
        ----------
        a, b : array-like or dict
            The weights that were compared.
        outcome : int
            +1 if `a` is better, -1 if `b` is, and 0 for a tie.
        """

    @abstractmethod
    def recommend(self) -> FloatArray:
        """Return the best guess of the weights, which is the start before any answer."""

    @abstractmethod
    def values(self, arms: ArrayLike) -> FloatArray:
        """Return a value for each row of weights: the larger, the better it is believed to be."""

    @abstractmethod
    def challenger(
        self,
        rng: np.random.Generator,
        opponent: FloatArray,
        *,
        pending: Sequence[FloatArray] = (),
        failed: Sequence[FloatArray] = (),
    ) -> FloatArray:
        """Return weights to set against `opponent`, without changing the sampler.

        Parameters
        ----------
        rng : Generator
            The only source of randomness.
        opponent : ndarray of shape (k,)
            The other arm of the duel.
        pending, failed : sequence of ndarray
            Weights to keep away from: those of open duels, and those that could not be trained.
        """

    def fresh(self) -> Self:
        """Return a sampler with the same settings and seed, and no answers."""
        sampler = copy.copy(self)
        sampler._reset()
        return sampler

    @abstractmethod
    def _reset(self) -> None:
        """Bind new state, as it is before the first question."""

    def _checked_duel(self, a: Any, b: Any, outcome: Any) -> tuple[FloatArray, FloatArray, int]:
        meaning = "outcome must be +1 (a is better), -1 (b is better) or 0 (a tie)"
        if isinstance(outcome, bool) or not isinstance(outcome, numbers.Real):
            raise TypeError(f"{meaning}, not a {type(outcome).__name__}; got {outcome!r}")
        if outcome not in (-1, 0, 1):
            raise ValueError(f"{meaning}; got {outcome!r}")
        return self.domain.checked(a, "a"), self.domain.checked(b, "b"), int(float(outcome))

    def _checked_arms(self, name: str, arms: Any) -> FloatArray:
        rows = as_floats(name, arms)
        if not rows.size:
            return np.empty((0, self.domain.k))
        if rows.ndim != 2 or rows.shape[1] != self.domain.k:
            raise ValueError(f"{name} must have shape (n, {self.domain.k}); got {rows.shape}")
        if not (within := inside(self.domain, rows)).all():
            raise ValueError(f"row {within.argmin()} of {name} is outside {self.domain!r}")
        return rows

    def _clearance(self, candidates: FloatArray, opponent: FloatArray, avoid: FloatArray) -> Any:
        """Each candidate's distance to the nearest of `avoid`, over its distance to `opponent`."""
        units = self.domain.to_unit(candidates)[:, None]
        gaps = np.linalg.norm(units - self.domain.to_unit(np.vstack([opponent, avoid])), axis=2)
        return np.where(gaps[:, 0] > 0, gaps[:, 1:].min(axis=1) / (gaps[:, 0] + 1e-300), 0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.domain!r}, answers={self.n_answers})"


class HistorySampler(Sampler):
    """A sampler that keeps its duels, and sets each challenger against the best arm shown.

    A subclass writes `values` and `challenger` as functions of `duels`.

    Attributes
    ----------
    duels : list of (a, b, outcome)
        Every answer, in order.
    """

    def _reset(self) -> None:
        self.duels: list[tuple[FloatArray, FloatArray, int]] = []
        self._n_asked = 0

    @property
    def n_answers(self) -> int:
        """The number of answers told so far."""
        return len(self.duels)

    def ask(self) -> tuple[FloatArray, FloatArray]:
        """Return the weights of a challenger, then those of the best arm shown so far."""
        opponent = self.recommend()
        with TURNS:
            turn, self._n_asked = self._n_asked, self._n_asked + 1
        return self.challenger(np.random.default_rng([self.seed, turn]), opponent), opponent

    def tell(self, a: Weights, b: Weights, outcome: int) -> None:
        """Learn from one duel: +1 if `a` is better, -1 if `b` is, and 0 for a tie."""
        self.duels.append(self._checked_duel(a, b, outcome))

    def recommend(self) -> FloatArray:
        """Return the best arm of an answered duel, or the start while there is none."""
        if not self.duels:
            return self.start.copy()
        shown = np.array([arm for a, b, _ in self.duels for arm in (b, a)])
        return shown[self.values(shown).argmax()].copy()
