"""What a failed training means: bad weights, an outage, or a broken trainer."""

import inspect
import warnings

from objadapt.adaptation._judging import DivergedError, WrongResultError
from objadapt.adaptation.study import Arm, Tuner

FIRST_FAILURES = 3  # so many exceptions before any success mean that the trainer is broken
FAILURES_IN_A_ROW = 30  # so many failures later on mean that it has broken


class Failures:
    """The failures of one call of a loop.

    Attributes
    ----------
    proven : set of int
        The arms that were trained well once, in this call or an earlier one.
    """

    def __init__(self, tuner: Tuner) -> None:
        self._tuner = tuner
        self.proven = {record[side] for record in tuner.history for side in "ab"}
        self.proven.update(report["arm"] for report in tuner.reports)
        self._has_trained = False
        self._n_in_a_row = self._n_raised = 0
        self._last: Exception | None = None  # only until a success: it holds a training's memory
        self._untold: list[str] = []

    @property
    def is_hopeless(self) -> bool:
        """Whether so many trainings in a row have failed that the loop should stop."""
        return self._n_in_a_row >= FAILURES_IN_A_ROW

    def succeeded(self, arm: Arm) -> None:
        """Note a good training."""
        self.proven.add(arm.id)
        self._has_trained, self._n_in_a_row, self._last = True, 0, None
        self._tell()

    def failed(self, arm: Arm, error: Exception) -> None:
        """Fail the arm, unless it is known to work. Raise `error` if the trainer seems broken."""
        if isinstance(error, WrongResultError):
            raise TypeError(str(error)) from None
        self._n_in_a_row += 1
        self._last = None if self._has_trained else error
        if isinstance(error, DivergedError):
            self._tuner.fail(arm)
            remark(f"{arm} failed: {error}")
            return
        if arm.id in self.proven:
            self._untold.append(f"{arm} failed to train again, and is kept: {described(error)}")
        else:
            self._tuner.fail(arm)
            self._untold.append(f"{arm} failed: {described(error)}")
        self._n_raised += 1
        if self._has_trained:  # until then, the exception may say it all
            self._tell()
        elif self._n_raised == FIRST_FAILURES:
            error.add_note(f"Each of the first {FIRST_FAILURES} arms failed.")
            raise error

    def finish(self, progress: str) -> None:
        """Raise if there were failures and nothing else, or say why the loop stopped early."""
        if self._last is not None and self.proven <= {arm.id for arm in self._tuner.failed_arms}:
            if isinstance(self._last, DivergedError):
                raise ValueError(
                    f"no run succeeded, so none is best. Of the last, {self._last}. "
                    "Narrow the domain, or give a start that works"
                )
            self._last.add_note("No run succeeded.")
            raise self._last
        self._tell()
        if self.is_hopeless:
            remark(f"stopped after {progress}: {self._n_in_a_row} trainings in a row failed")

    def _tell(self) -> None:
        while self._untold:
            remark(self._untold.pop(0))


def described(error: BaseException) -> str:
    """Return an exception's kind and text."""
    return f"{type(error).__name__}: {error}"


def remark(message: str) -> None:
    """Warn, and point at the user's call however deep the loop is."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("objadapt."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
