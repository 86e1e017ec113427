"""`tune`: a whole study around a function that trains from scratch."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from objadapt._utils.validation import FloatArray, check_count
from objadapt.adaptation._failures import described, remark
from objadapt.adaptation._judging import Criterion, Trained, check_function
from objadapt.adaptation._kept import N_LEADERS, KeptRuns
from objadapt.adaptation._loops import DuelLoop, Loop
from objadapt.adaptation._workers import find_workers
from objadapt.adaptation.study import Arm, Tuner, keeps_limits
from objadapt.domains import Domain

_DEFAULT_BUDGET = 30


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
        The study, with its history and its `summary`.
    interrupted : bool
        Whether Ctrl-C ended the loop early.
    """

    def __init__(self, loop: Loop, interrupted: bool) -> None:
        self.tuner = loop.tuner
        self.interrupted = interrupted
        self._best = best = self.tuner.best()
        self.weights: FloatArray = best.weights
        self.params = best.params
        if best in loop.kept.models:
            self.model = loop.kept.models[best]
            return
        self._train = loop.train
        is_now = loop.has_runs_left and not (interrupted or loop.failures.is_hopeless)
        if best.id not in loop.failures.proven:
            if is_now:
                self.model  # noqa: B018
            return
        when = "was trained again"
        try:
            if is_now:
                self.model  # noqa: B018
            else:
                when = "will be trained again when it is asked for"
        except Exception as error:
            when = f"could not be trained again ({described(error)}), and will be when asked for"
        remark(
            f"the model of the best arm, {best.id}, was no longer in memory. result.model {when}, "
            "so it is a run that was never judged"
        )

    @cached_property
    def model(self) -> Any:
        """The model of the best arm."""
        model = self._train(self._best).model
        del self._train
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, **vars(self)}

    def __repr__(self) -> str:
        return f"TuneResult(params={self.params})"


def tune(
    train: Callable[..., Any],
    prefer: Callable[[Any, Any], Any] | None = None,
    domain: Domain | None = None,
    *,
    minimize: Callable[[Any], Any] | str | None = None,
    maximize: Callable[[Any], Any] | str | None = None,
    n_runs: int | None = None,
    n_duels: int | None = None,
    named: bool = False,
    with_arm: bool = False,
    n_jobs: int | None = None,
    measure: Callable[[Any], Mapping[str, Any]] | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    both_orders: bool = False,
    retries: int = 0,
    n_kept: int | None = None,
    verbose: bool | int = False,
    **tuner_options: Any,
) -> TuneResult:
    """Find the weights whose model is best, by a number or by comparing two.

    An arm whose run raises, or gives NaN or infinity, is marked as failed, with a warning, and
    another takes its place. If three raise before any succeeds, the exception is raised. Ctrl-C
    ends the loop with a warning and returns the best so far, with every result.

    Parameters
    ----------
    train : callable
        ``train(weights) -> model``, where `weights` is an array in the order of the domain's names.
    prefer : callable, optional
        ``prefer(model_a, model_b)`` returns True or "a", False or "b", None or "tie", or "skip".
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall
        Where the weights live.
    minimize, maximize : callable or str, optional
        ``f(model) -> number``, or one of the names in `measure`. Give exactly one of these two and
        `prefer`. Numbers find good weights in fewer runs.
    n_runs : int, optional
        The most trainings, failed ones included. 30 by default with `minimize` or `maximize`. Those
        already in a reopened study count, so the same call finishes an interrupted job.
    n_duels : int, optional
        In place of `n_runs`, the number of answers, which is counted in the same way. 30 by default
        with `prefer`. With numbers it stands for one run more than itself.
    named : bool, default=False
        Give `train` a dict by name, with integers and choices as they are, in place of the array.
    with_arm : bool, default=False
        Give `train` the arm as a second argument, to name a checkpoint by its `id`.
    n_jobs : int, optional
        How many arms are trained at once, on joblib's active backend; -1 is one for each core. By
        default one, or under ``joblib.parallel_config("dask")`` as many as the cluster has room
        for. An arm is then chosen before the last results are in, so they depend on `n_jobs`.
    measure : callable, optional
        ``measure(model) -> dict`` of numbers, all of which are stored.
    limits : dict, optional
        ``{name: (low, high)}``, with None for no end: what the best arm's measures must keep to.
    both_orders : bool, default=False
        Ask `prefer` twice, with the sides swapped. A disagreement is a tie.
    retries : int, default=0
        How often a judge or a measure that raised is asked again, about the same models.
    n_kept : int, optional
        How many of the best arms keep their models in memory; any other is trained again if it is
        needed. By default three, or all if `answers_per_run` is above 1.
    verbose : bool, default=False
        Show a progress bar.
    **tuner_options
        `sampler`, `start`, `path`, `answers_per_run` and `random_state`, as for `Tuner`.

    Returns
    -------
    TuneResult
        With the best arm's `weights`, `params` and `model`, the `tuner`, and whether the loop was
        `interrupted`.

    Examples
    --------
    >>> import objadapt as oa
    >>> domain = oa.Box({"layers": oa.Integer(1, 8)})
    >>> train = lambda params: abs(params["layers"] - 3)
    >>> oa.tune(train, domain=domain, minimize=float, n_runs=8, named=True, random_state=0).params
    {'layers': 3}
    """
    check_function("train", train)
    if isinstance(prefer, Domain) and domain is None:  # tune(train, domain, minimize=...)
        prefer, domain = None, prefer
    judge = Criterion.checked(
        prefer,
        minimize,
        maximize,
        measure=measure,
        limits=limits,
        both_orders=both_orders,
        retries=retries,
    )
    budget = _budget(judge, n_runs, n_duels)
    n_kept = None if n_kept is None else check_count("n_kept", n_kept)
    # Only results that are taken in a fixed order can be reproduced, though workers then wait.
    workers = find_workers(n_jobs, in_order=tuner_options.get("random_state") is not None)
    tuner = open_study(domain, judge, tuner_options | ({"limits": limits} if limits else {}))
    if tuner.limits and measure is None:
        raise ValueError(f"the study has limits on {list(tuner.limits)}; give measure= for them")
    job = partial(_train_and_examine, train, judge, bool(named), bool(with_arm))
    loop = new_loop(tuner, job, judge, n_kept)
    try:
        loop.run(**budget, verbose=verbose, workers=workers)
    except KeyboardInterrupt:
        remark(f"interrupted after {loop.progress()}; this is the best so far")
        return TuneResult(loop, interrupted=True)
    if not keeps_limits(tuner):
        remark(f"no run kept the limits {tuner.limits}; the result is the likeliest to")
    return TuneResult(loop, interrupted=False)


def open_study(domain: Any, judge: Criterion, options: dict[str, Any]) -> Tuner:
    """Begin or reopen the study that takes the judge's results."""
    if judge.direction is None:
        return Tuner(domain, **options)
    for name, value in {"direction": judge.direction, "objective": judge.objective}.items():
        if options.get(name) not in (None, value):
            raise ValueError(f"{judge.direction} sets {name}={value!r}; leave {name} out")
    options = {**options, "direction": judge.direction, "objective": judge.objective}
    return Tuner(domain, **options)


def new_loop(
    tuner: Tuner, train: Callable[[Arm], Trained], judge: Criterion, n_kept: int | None
) -> Loop:
    """Return the loop for this kind of judge."""
    if n_kept is None and (judge.prefer is None or tuner.answers_per_run == 1):
        n_kept = N_LEADERS  # with more answers a run, any earlier arm may be the next opponent
    return (Loop if judge.prefer is None else DuelLoop)(tuner, train, judge, KeptRuns(n_kept))


def _budget(judge: Criterion, n_runs: Any, n_duels: Any) -> dict[str, int]:
    if n_runs is not None and n_duels is not None:
        raise ValueError("n_runs and n_duels both set the budget; give only one")
    if n_duels is not None:
        n_duels = check_count("n_duels", n_duels, low=0)
        return {"n_runs": n_duels + 1} if judge.prefer is None else {"n_duels": n_duels}
    if n_runs is not None:
        return {"n_runs": check_count("n_runs", n_runs)}
    return {"n_runs" if judge.prefer is None else "n_duels": _DEFAULT_BUDGET}


def _train_and_examine(
    train: Callable[..., Any], judge: Criterion, named: bool, with_arm: bool, arm: Arm
) -> Trained:
    given = arm.params if named else arm.weights
    return judge.examine(train(given, arm) if with_arm else train(given))
