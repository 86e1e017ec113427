"""The loop that trains arms, asks a judge and tells the tuner."""

import warnings
from collections.abc import Callable, Mapping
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
MAX_KEPT_BYTES = 2**28  # of evaluations; beyond that, an arm's goes when its model goes


class DuelLoop:
    """Duels between trained models, of which only those likely to be needed again are kept.

    ``train(arm, models)`` may start from the models that are kept. `prefer` compares two models,
    or what `evaluate` makes of them, which outlasts them and spares a second training.
    """

    def __init__(
        self,
        tuner: Tuner,
        train: Callable[[Arm, Mapping[Arm, Any]], Any],
        prefer: Callable[[Any, Any], Any],
        evaluate: Callable[[Any], Any] | None = None,
    ) -> None:
        self.tuner, self._train, self._prefer, self._evaluate = tuner, train, prefer, evaluate
        self.models: dict[Arm, Any] = {}
        self.evaluations: dict[int, Any] = {}  # by the arm's id
        self._ready: dict[Arm, Any] = {}  # what `prefer` gets for each arm that is kept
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
                    answer = self._prefer(self._ready[duel.a], self._ready[duel.b])
                    self.tuner.tell(duel, _as_answer(answer))
                    bar.update()
                n_answers = count_verdicts(self.tuner)
        if n_answers < n_duels:
            message = f"stopped after {n_answers} answers: {self._n_failures} arms in a row failed"
            warnings.warn(message, stacklevel=3)

    def model(self, arm: Arm) -> Any:
        """Return the arm's model, trained again if it was not kept."""
        self._make_ready(arm)
        return self.models[arm] if arm in self.models else self._train(arm, self.models)

    def _make_ready(self, arm: Arm) -> None:
        if arm.id in self.evaluations:
            self._ready[arm] = self.evaluations[arm.id]
        elif arm not in self._ready:
            result = model = self._train(arm, self.models)
            if self._evaluate is not None:
                result = self._evaluate(model)
                if getattr(result, "nbytes", 0) * len(self.evaluations) < MAX_KEPT_BYTES:
                    self.evaluations[arm.id] = result
            self.models[arm], self._ready[arm] = model, result

    def _forget_all_but(self, duel: Duel) -> None:
        needed = {duel.a, duel.b}
        if len(needed | self._ready.keys()) > N_LEADERS + 1:
            needed.update(leaders(self.tuner, N_LEADERS))
            for arm in self._ready.keys() - needed:
                del self._ready[arm]
                self.models.pop(arm, None)

    def _try_to_train(self, arm: Arm) -> bool:
        if arm in self._ready:
            return True
        try:
            self._make_ready(arm)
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
        return arm in self._ready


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

    def __init__(self, loop: DuelLoop, interrupted: bool) -> None:
        self.tuner = loop.tuner
        self.interrupted = interrupted
        self._best = self.tuner.best()
        self.weights: FloatArray = self._best.weights
        self.params = self._best.params
        self._loop = loop
        if not interrupted or self._best in loop.models:
            self.model  # noqa: B018  (after Ctrl-C, a training run waits until it is asked for)

    @cached_property
    def model(self) -> Any:
        """The model of the best arm."""
        model = self._loop.model(self._best)
        del self._loop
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
    loop = DuelLoop(Tuner(domain, **tuner_options), lambda arm, _: train(arm.weights), prefer)
    try:
        loop.run(n_duels, verbose)
    except KeyboardInterrupt:
        message = f"interrupted after {count_verdicts(loop.tuner)} answers; this is the best so far"
        warnings.warn(message, stacklevel=2)
        return TuneResult(loop, interrupted=True)
    return TuneResult(loop, interrupted=False)
