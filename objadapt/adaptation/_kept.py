"""Which trained models stay in memory."""

import copy
import numbers
from collections.abc import Iterable
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from objadapt.adaptation._failures import remark
from objadapt.adaptation._judging import Trained
from objadapt.adaptation.study import Arm, Tuner, leaders

N_LEADERS = 3  # how many of the best arms keep their models
MAX_SHOWN_BYTES = 2**28  # of evaluations; beyond that, an arm's goes when its model goes
_SMALL_ITEMS = 1000  # plain data of so few numbers is worth less memory than a second training
_FIXED = (numbers.Number, str, bytes, np.generic, PurePath, Enum, type(None))
REUSED = (
    "train returned the same object for two arms, so a later training writes over an earlier "
    "model; return a new object, or a copy"
)


class KeptRuns:
    """The runs that are likely to be needed again.

    Attributes
    ----------
    models : dict
        By arm: those in use, the `n_best` best (None for all), and any that are next to nothing.
    shown : dict
        By arm, a run without its model unless that is what the judge sees. It is enough for a duel.
    """

    def __init__(self, n_best: int | None = N_LEADERS) -> None:
        self.models: dict[Arm, Any] = {}
        self.shown: dict[Arm, Trained] = {}
        self._n_best = n_best
        self._large: set[Arm] = set()
        self._copies = False

    def add(self, arm: Arm, run: Trained) -> None:
        """Take in a new run."""
        model = self._own(arm, run.model)
        self.models[arm] = model
        self.shown[arm] = Trained(
            None, model if run.shown is run.model else run.shown, run.measures
        )
        if not _is_small(model):
            self._large.add(arm)

    def forget_all_but(self, tuner: Tuner, in_use: Iterable[Arm]) -> None:
        """Free the models of all arms but these and the best."""
        needed = set(in_use)
        if self._n_best is None or len(needed | self._large) <= self._n_best + 1:
            return
        for arm in self._large - needed.union(leaders(tuner, self._n_best)):
            shown = self.shown[arm].shown
            size = getattr(shown, "nbytes", 0) * len(self.shown)
            if shown is self.models[arm] or size > MAX_SHOWN_BYTES:
                del self.shown[arm]
            del self.models[arm]
            self._large.remove(arm)

    def _own(self, arm: Arm, model: Any) -> Any:
        """Return `model`, or a copy if the trainer is known to write over what it has returned."""
        same = [old for old, kept in self.models.items() if kept is model and old != arm]
        if not self._copies and can_change(model) and any(old.params != arm.params for old in same):
            self._copies = True
            remark(REUSED)
        if not self._copies:
            return model
        try:
            model = copy.deepcopy(model)
        except Exception:  # the remark has to do
            return model
        for old in same:
            del self.models[old], self.shown[old]
            self._large.discard(old)
        return model


def can_change(model: Any) -> bool:
    """Tell whether it matters if two trainings return this same object."""
    return not isinstance(model, _FIXED)


def _is_small(model: Any) -> bool:
    """Tell whether this is plain data of few numbers, such as a score or a checkpoint's name."""
    room, waiting = _SMALL_ITEMS, [model]
    while waiting and len(waiting) <= room:
        value = waiting.pop()
        room -= 1
        if type(value) in (list, tuple, dict):
            waiting.extend(value.values() if type(value) is dict else value)
        elif type(value) is np.ndarray and value.base is None and not value.dtype.hasobject:
            room -= value.nbytes // 8
        elif not isinstance(value, _FIXED):
            return False
        elif isinstance(value, str | bytes):
            room -= len(value) // 8
    return len(waiting) <= room
