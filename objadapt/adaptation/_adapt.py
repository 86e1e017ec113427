"""`adapt`: one model that is trained on while its weights are learned."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import check_choice, check_count
from objadapt.adaptation._failures import Failures, described, remark
from objadapt.adaptation._judging import Criterion, DivergedError, Trained, check_function
from objadapt.adaptation._kept import REUSED, can_change
from objadapt.adaptation._lineage import Lineage
from objadapt.adaptation._tune import new_loop, open_study
from objadapt.adaptation.study import Arm, Duel, Tuner
from objadapt.domains import Domain

_TRUNK_SHARE = 1 / 2  # of the steps after the warm-up go to trying arms, and the rest to the winner


@dataclass(eq=False, repr=False)
class AdaptResult:
    """What `adapt` made.

    Attributes
    ----------
    model : object
        The last winner's state.
    params : dict
        The weights that it was last trained with.
    schedule : list of (int, dict)
        The first step and the weights of each call of `train` that led to `model`.
    tuner : Tuner
        The study.
    interrupted : bool
        Whether Ctrl-C ended the loop early.
    """

    model: Any
    params: dict[str, Any]
    schedule: list[tuple[int, dict[str, Any]]]
    tuner: Tuner
    interrupted: bool

    def __repr__(self) -> str:
        return f"AdaptResult(params={self.params})"


def adapt(
    train: Callable[[dict[str, Any], Any, int], Any],
    domain: Domain,
    *,
    warmup: int,
    steps: int,
    budget: int,
    prefer: Callable[[Any, Any], Any] | None = None,
    minimize: Callable[[Any], Any] | None = None,
    maximize: Callable[[Any], Any] | None = None,
    mode: str = "fork",
    n_runs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    both_orders: bool = False,
    retries: int = 0,
    verbose: bool | int = False,
    **tuner_options: Any,
) -> AdaptResult:
    """Learn the weights while one model is trained, without starting again for each arm.

    Failed runs and Ctrl-C are treated as in `tune`. With ``path=``, the same call finishes an
    interrupted job, with every answer.

    Parameters
    ----------
    train : callable
        ``train(params, state, steps) -> state`` trains for `steps` more, with the weights in the
        dict `params`. The state is None at first. Each call gets its own deep copy, and may change
        it in place.
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall
        Where the weights live.
    warmup : int
        The steps that are trained first, at the start's weights.
    steps : int
        The steps that an arm is trained before it is judged.
    budget : int
        The most steps of all calls together.
    prefer, minimize, maximize : callable
        Exactly one of them, as for `tune`. They are given states.
    mode : {"fork", "trunk"}, default="fork"
        "fork" continues both arms of each duel from the last winner's state. It gives a schedule
        of weights. "trunk" starts every arm from the warmed-up state, and spends the rest of the
        budget on the best. It gives weights that can be used again.
    n_runs : int, optional
        For "trunk", the number of arms. By default they get half of the steps after the warm-up.
    checkpoint : str or Path, optional
        A file in which the winning state is pickled, for a study with a `path`. Without it, a
        resumed call trains the earlier winners again. Name only a file that you trust.
    both_orders, retries, verbose
        As for `tune`.
    **tuner_options
        `sampler`, `start`, `path` and `random_state`, as for `Tuner`.

    Returns
    -------
    AdaptResult
        With the `model`, its last `params`, its `schedule`, the `tuner`, and whether the loop was
        `interrupted`.

    Examples
    --------
    >>> import objadapt as oa
    >>> def train(params, x, steps):
    ...     return (x or 10.0) * (1 - params["rate"]) ** steps
    >>> domain = oa.Box({"rate": (0.01, 0.5)})
    >>> result = oa.adapt(train, domain, warmup=4, steps=2, budget=16, minimize=abs)
    >>> [first for first, params in result.schedule]
    [0, 4, 6, 8]
    """
    check_function("train", train)
    judge = Criterion.checked(prefer, minimize, maximize, both_orders=both_orders, retries=retries)
    check_choice("mode", mode, ("fork", "trunk"))
    warmup, steps = check_count("warmup", warmup, low=0), check_count("steps", steps)
    budget = check_count("budget", budget, low=0)
    if budget < warmup + 2 * steps:
        raise ValueError(
            f"budget={budget} is too small for one round: the warm-up and two arms take "
            f"{warmup} + 2 × {steps} = {warmup + 2 * steps} steps"
        )
    if tuner_options.get("limits"):
        raise ValueError("adapt takes no limits, since it takes no measures; use tune")
    if checkpoint is not None and tuner_options.get("path") is None:
        raise ValueError(
            "a checkpoint holds the state, and the answers need a file too; give path="
        )
    lineage = Lineage(train, judge, budget, checkpoint)
    kind: Callable[..., _Adaptation]
    if mode == "trunk":
        most = (budget - warmup) // steps
        n_runs = max(int(most * _TRUNK_SHARE), 2) if n_runs is None else n_runs
        kind = partial(_Trunk, n_runs=check_count("n_runs", n_runs, low=2, high=most))
        tuner = open_study(domain, judge, tuner_options)
    elif n_runs is not None or tuner_options.get("answers_per_run") not in (None, 1):
        raise ValueError("n_runs and answers_per_run are for mode='trunk'; a fork trains each duel")
    else:
        # A later round's numbers are better for its longer training, so only the answers count.
        kind, tuner = _Fork, Tuner(domain, **tuner_options)
    interrupted = False
    try:
        kind(tuner, lineage, judge, warmup, steps).run(verbose)
    except KeyboardInterrupt:
        if not lineage.schedule:
            raise
        remark(f"interrupted after {lineage.n_steps} steps of the model; this is the best so far")
        interrupted = True
    schedule = lineage.schedule
    return AdaptResult(lineage.state, dict(schedule[-1][1]), schedule, tuner, interrupted)


@dataclass
class _Adaptation:
    """What the two modes share."""

    tuner: Tuner
    lineage: Lineage
    judge: Criterion
    warmup: int
    steps: int

    def run(self, verbose: bool | int) -> None:
        raise NotImplementedError

    def _attempt(self, failures: Failures, arm: Arm, steps: int) -> Trained | Exception:
        """Continue the model with an arm's weights. An exception is for `failures.failed`."""
        try:
            run = self.lineage.branch(arm, steps)
        except Exception as error:
            return error
        failures.succeeded(arm)
        return run

    def _warm_up(self, next_arm: Callable[[], Arm]) -> None:
        """Train the start, or the first arm after it that works."""
        failures = Failures(self.tuner)
        while self.warmup and not self.lineage.schedule:
            if failures.is_hopeless or self.lineage.left < self.warmup + 2 * self.steps:
                failures.finish("the warm-up")
                raise ValueError("the budget has no room for another warm-up and one round")
            failed = self.tuner.failed_arms
            arm = next((arm for arm in self.tuner.arms if arm not in failed), None) or next_arm()
            run = self._attempt(failures, arm, self.warmup)
            if isinstance(run, Exception):
                failures.failed(arm, run)
            else:
                self.lineage.advance(arm, self.warmup, run)

    def _check_room(self, spent: int) -> None:
        if spent > self.lineage.budget:
            raise ValueError(
                f"cannot resume {self.tuner.path}: with this warmup and steps, what it holds took "
                f"{spent} steps, and budget is {self.lineage.budget}. Repeat the call that made "
                "it, or use another path"
            )


class _Fork(_Adaptation):
    def run(self, verbose: bool | int) -> None:
        tuner, lineage = self.tuner, self.lineage
        self._resume()
        self._warm_up(lambda: tuner.ask().b)
        failures = Failures(tuner)
        failures.proven.update(arm.id for arm in lineage.arms)
        n_rounds = lineage.left // (2 * self.steps)
        with progress_bar(n_rounds, "rounds", verbose, unit="round") as bar:
            while lineage.left >= 2 * self.steps and not failures.is_hopeless:
                self._play(tuner.ask(), failures)
                bar.update()
        failures.finish(f"{len(tuner.history)} rounds")

    def _play(self, duel: Duel, failures: Failures) -> None:
        a = self._attempt(failures, duel.a, self.steps)
        if isinstance(a, Exception):
            failures.failed(duel.a, a)
            return
        b = self._attempt(failures, duel.b, self.steps)
        # An opponent that has worked before gets another try, while the challenger's state waits.
        while isinstance(b, Exception) and not isinstance(b, DivergedError):
            failures.failed(duel.b, b)
            may_retry = self.lineage.left >= self.steps and not failures.is_hopeless
            if not may_retry or duel not in self.tuner.open_duels:
                return
            b = self._attempt(failures, duel.b, self.steps)
        if isinstance(b, Exception):
            self.tuner.tell(duel, "a", left=None)  # so that the log names each round's winner
            self.lineage.advance(duel.a, self.steps, a)
            failures.failed(duel.b, b)
            return
        if a.model is b.model and can_change(a.model):
            raise ValueError(f"{REUSED}. Train the state that is given, which is a copy already")
        answer = self.judge.answer(a, b)
        self.judge.tell(self.tuner, duel, answer)
        arm, run = (duel.a, a) if answer == "a" else (duel.b, b)
        self.lineage.advance(arm, self.steps, run)

    def _resume(self) -> None:
        """Bring the model to where the study's answers left it."""
        history, arms = self.tuner.history, self.tuner.arms
        judged = {record[side] for record in history for side in "ab"}
        n_failed = sum(arm.id not in judged for arm in self.tuner.failed_arms)
        if not history:
            self.lineage.resume([(arms[0], self.warmup)] * bool(self.warmup), is_needed=False)
            return
        spent = self.warmup + 2 * self.steps * len(history)
        self._check_room(spent)
        legs = [(arms[history[0]["b"]], self.warmup)] * bool(self.warmup)
        legs += [
            (arms[each["a" if each["answer"] == "a" else "b"]], self.steps) for each in history
        ]
        self.lineage.resume(legs)
        self.lineage.spent = spent + self.steps * n_failed


@dataclass
class _Trunk(_Adaptation):
    n_runs: int

    def run(self, verbose: bool | int) -> None:
        tuner, lineage, steps = self.tuner, self.lineage, self.steps
        # A winner that is no longer in memory costs one more run, if the budget has room for it.
        is_tight = self.warmup + (self.n_runs + 1) * steps > lineage.budget
        train = partial(lineage.branch, steps=steps)
        loop = new_loop(tuner, train, self.judge, self.n_runs if is_tight else None)
        n_earlier = loop.n_runs
        self._check_room(self.warmup + n_earlier * steps)
        lineage.resume([(tuner.arms[0], self.warmup)] * bool(self.warmup), is_needed=False)
        self._warm_up(tuner.suggest if self.judge.prefer is None else lambda: tuner.ask().b)
        before, n_runs = lineage.spent, min(self.n_runs, lineage.left // steps)
        try:
            loop.run(n_runs=n_runs, verbose=verbose)
        except KeyboardInterrupt:
            if (best := tuner.best()) in loop.kept.models:
                lineage.advance(best, steps, Trained(loop.kept.models[best], None, {}), save=False)
            raise
        best, spent = tuner.best(), before + loop.n_runs * steps
        if best in loop.kept.models:
            winner = Trained(loop.kept.models[best], None, {})
        else:
            remark(f"the state of the best arm, {best.id}, was trained again, and never judged")
            winner = lineage.branch(best, steps)
        del loop  # and the other arms' states
        lineage.advance(best, steps, winner, save=False)
        lineage.spent = max(lineage.spent, spent)
        if (rest := lineage.left) > 0:
            try:
                run = lineage.branch(best, rest)
            except Exception as error:
                remark(
                    f"the winner's last {rest} steps failed, and are left out: {described(error)}"
                )
            else:
                lineage.advance(best, rest, run, save=False)
