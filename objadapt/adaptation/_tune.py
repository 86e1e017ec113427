"""The loop that trains arms, asks a judge and tells the tuner."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray, check_count
from objadapt.adaptation.study import OUTCOMES, Arm, Duel, Tuner, count_verdicts, leaders
from objadapt.domains import Domain

N_LEADERS = 3  # how many of the best arms keep their models
FIRST_FAILURES = 3  # so many failures before any success mean that the trainer is broken
FAILURES_IN_A_ROW = 30  # so many later on mean that it has broken


class Contest:
    """Duels between trained models, of which only those likely to be needed again are kept."""

    def __init__(
        self, tuner: Tuner, train: Callable[[Arm], Any], prefer: Callable[[Any, Any], Any]
    ) -> None:
        self.tuner = tuner
        self.models: dict[Arm, Any] = {}
        self._train = train
        self._prefer = prefer
        self._has_trained = False
        self._n_failures = 0  # since the last success
        self._unreported: list[str] = []

    def run(self, n_duels: int, verbose: bool | int) -> None:
        """Go on until the study holds `n_duels` answers."""
        n_answers = count_verdicts(self.tuner)
        with progress_bar(max(n_duels - n_answers, 0), "duels", verbose, unit="duel") as bar:
            while n_answers < n_duels and self._n_failures < FAILURES_IN_A_ROW:
                duel = self.tuner.ask()
                self._forget_all_but(duel)
                # The start comes first. In a resumed study the challenger does, so that a broken
                # trainer is found out before it can mark the best arm as failed.
                arms = (duel.a, duel.b) if n_answers else (duel.b, duel.a)
                if all(map(self._try_to_train, arms)):
                    answer = self._prefer(self.models[duel.a], self.models[duel.b])
                    self.tuner.tell(duel, _as_answer(answer))
                    bar.update()
                n_answers = count_verdicts(self.tuner)
        if n_answers < n_duels:
            message = f"stopped after {n_answers} answers: {self._n_failures} arms in a row failed"
            warnings.warn(message, stacklevel=3)

    def model(self, arm: Arm) -> Any:
        """Return the arm's model, trained again if it was not kept."""
        if arm not in self.models:
            self.models[arm] = self._train(arm)
        return self.models[arm]

    def _forget_all_but(self, duel: Duel) -> None:
        needed = {duel.a, duel.b}
        if len(needed | self.models.keys()) > N_LEADERS + 1:
            needed.update(leaders(self.tuner, N_LEADERS))
            self.models = {arm: model for arm, model in self.models.items() if arm in needed}

    def _try_to_train(self, arm: Arm) -> bool:
        if arm in self.models:
            return True
        try:
            self.model(arm)
        except Exception as error:
            self.tuner.fail(arm)
            self._n_failures += 1
            if not self._has_trained and self._n_failures == FIRST_FAILURES:
                error.add_note(f"Each of the first {FIRST_FAILURES} arms failed.")
                raise
            self._unreported.append(f"{arm} failed: {type(error).__name__}: {error}")
        else:
            self._has_trained, self._n_failures = True, 0
        while self._has_trained and self._unreported:  # until then, the exception may say it all
            warnings.warn(self._unreported.pop(0), stacklevel=4)
        return arm in self.models


def _as_answer(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "a" if value else "b"
    if value is None:
        return "tie"
    if isinstance(value, str) and value in OUTCOMES:
        return value
    raise TypeError(
        "prefer must return True (a is better), False (b is), None (a tie), or 'a', 'b' or 'tie'; "
        f"got {value!r}. To judge by a number, compare the two: score_a > score_b"
    )


class TuneResult:
    """What `tune` found.

    Attributes
    ----------
    weights : ndarray
        The weights of ``tuner.best()``.
    params : dict
        The same by name.
    model : object
        What `train` returned for them.
    tuner : Tuner
        The study, with its history.
    interrupted : bool
        Whether Ctrl-C ended the loop early.
    """

    def __init__(self, contest: Contest, interrupted: bool) -> None:
        self.tuner = contest.tuner
        self.interrupted = interrupted
        self._best = self.tuner.best()
        self.weights: FloatArray = self._best.weights
        self.params = self._best.params
        self._contest = contest
        if not interrupted or self._best in contest.models:
            self.model  # noqa: B018  (after Ctrl-C, a training run waits until it is asked for)

    @cached_property
    def model(self) -> Any:
        """The model of the best arm."""
        model = self._contest.model(self._best)
        del self._contest
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, **vars(self)}

    def __repr__(self) -> str:
        return f"TuneResult(params={self.params})"


def tune(
    train: Callable[[FloatArray], Any],
    prefer: Callable[[Any, Any], Any],
    domain: Domain,
    *,
    n_duels: int = 30,
    verbose: bool | int = False,
    **tuner_options: Any,
) -> TuneResult:
    """Find the weights whose model `prefer` likes best, at one training run an answer.

    An arm for which `train` raises is marked as failed, with a warning, and another takes its
    place. If the first three all fail, the exception is raised. Ctrl-C ends the loop with a warning
    and returns the best so far, with every answer.

    Parameters
    ----------
    train : callable
        ``train(weights) -> model``, where `weights` is an array in the order of the domain's names.
        Only the models of the current duel and of the three best arms are kept, so an arm may be
        trained again.
    prefer : callable
        ``prefer(model_a, model_b)`` returns True or "a", False or "b", or None or "tie".
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall
        Where the weights live.
    n_duels : int, default=30
        The number of answers. Those already in a reopened study count, so the same call finishes
        an interrupted job.
    verbose : bool, default=False
        Show a progress bar.
    **tuner_options
        `sampler`, `start`, `path` and `random_state`, as for `Tuner`.

    Returns
    -------
    TuneResult
        With the best arm's `weights`, `params` and `model`, the `tuner`, and whether the loop was
        `interrupted`.
    """
    for name, function in (("train", train), ("prefer", prefer)):
        if not callable(function):
            raise TypeError(f"{name} must be a function; got {function!r}")
    n_duels = check_count("n_duels", n_duels, low=0)
    contest = Contest(Tuner(domain, **tuner_options), lambda arm: train(arm.weights), prefer)
    try:
        contest.run(n_duels, verbose)
    except KeyboardInterrupt:
        message = (
            f"interrupted after {count_verdicts(contest.tuner)} answers; this is the best so far"
        )
        warnings.warn(message, stacklevel=2)
        return TuneResult(contest, interrupted=True)
    return TuneResult(contest, interrupted=False)
