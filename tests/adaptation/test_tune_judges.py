"""`tune` with numbers, limits, and judges or trainers that misbehave."""

import contextlib
import itertools
import warnings

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import objadapt as oa

BOX = oa.Box({"x": (0, 1), "y": (0, 1)})


def cost(weights):
    return ((weights - [0.2, 0.8]) ** 2).sum()


def less(a, b):
    return a < b


@pytest.mark.parametrize(
    "judge", [{"minimize": float}, {"maximize": np.negative}, {"prefer": less}]
)
def test_n_runs_bounds_the_trainings_and_the_same_call_goes_on(tmp_path, judge):
    seen = []

    def train(params, arm):
        assert params == arm.params
        seen.append(arm.id)
        return cost(arm.weights)

    options = {"named": True, "with_arm": True, "path": tmp_path / "s.db", "random_state": 0}
    result = oa.tune(train, domain=BOX, n_runs=12, **judge, **options)
    assert sorted(seen) == list(range(12))
    assert result.model == cost(result.weights) < 0.05
    with warnings.catch_warnings(action="ignore"):
        oa.tune(train, domain=BOX, n_runs=15, **judge, **options)
    assert set(seen) == set(range(15))


def test_more_answers_a_run_cost_no_more_runs():
    seen = []
    options = {"n_runs": 8, "answers_per_run": 3}
    tuner = oa.tune(lambda w: seen.append(w) or cost(w), less, BOX, **options).tuner
    assert len(seen) == 8
    assert len(tuner.history) >= 18


@pytest.mark.parametrize("judge", [{"minimize": float}, {"prefer": less}])
def test_a_diverged_run_never_wins_and_is_no_opening_failure(judge):
    def train(w):
        return np.nan if w[0] > 0.1 else cost(w)

    with pytest.warns(UserWarning, match="not finite"):
        result = oa.tune(train, domain=BOX, random_state=0, **judge)
    assert np.isfinite(result.model)
    assert result.tuner.failed_arms[0].id == 0


def test_only_nan_is_an_error():
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="no run succ"):
        oa.tune(lambda w: np.nan, domain=BOX, minimize=float, n_runs=5)


def test_a_one_element_array_or_tensor_is_a_number_or_an_answer():
    result = oa.tune(cost, lambda a, b: np.array([a < b]), BOX, n_duels=12, random_state=0)
    assert result.model < 0.05
    torch = pytest.importorskip("torch")

    def train(w):
        return torch.tensor([cost(w)], requires_grad=True)

    for judge in ({"prefer": less}, {"minimize": lambda loss: loss}):
        assert oa.tune(train, domain=BOX, n_runs=12, random_state=0, **judge).model < 0.05


def test_an_outage_after_resuming_keeps_the_best_arm(tmp_path):
    calls, options = iter([True]), {"path": tmp_path / "s.db", "random_state": 2}

    def works_once(w):
        if not next(calls, False):
            raise MemoryError("the card is full")
        return cost(w)

    best = oa.tune(cost, less, BOX, n_duels=20, **options).tuner.best()
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(MemoryError):
        oa.tune(works_once, less, BOX, n_duels=30, **options)
    assert best not in oa.Tuner.open(options["path"]).failed_arms


def test_a_model_that_was_never_judged_is_remarked_on(tmp_path):
    oa.tune(cost, less, BOX, n_duels=3, path=tmp_path / "s.db")
    with pytest.warns(UserWarning, match="never judged"):
        oa.tune(cost, less, BOX, n_duels=3, path=tmp_path / "s.db")


def test_a_trainer_that_returns_one_object_every_time():
    rng, model = np.random.default_rng(0), Ridge()
    X = rng.normal(size=(80, 30))
    y = X[:, 0] + rng.normal(size=80)
    with pytest.warns(UserWarning, match="same object"):
        result = oa.tune(
            lambda w: model.set_params(alpha=w[0]).fit(X[:40], y[:40]),
            lambda a, b: a.score(X[40:], y[40:]) > b.score(X[40:], y[40:]),
            oa.Box({"alpha": (1e-4, 1e3)}, log=True),
            n_duels=15,
            random_state=0,
        )
    assert 5 < result.model.alpha == result.params["alpha"] < 100


def test_limits_are_kept_or_said_not_to_be():
    def run(high):
        options = {"minimize": "t1", "limits": {"t2": (None, high)}, "n_runs": 20}
        measure = lambda w: {"t1": 2 - w[0], "t2": 1 + w[0]}  # noqa: E731
        return oa.tune(np.copy, domain=BOX, measure=measure, random_state=0, **options)

    assert 0.25 < run(1.3).model[0] <= 0.3
    with pytest.warns(UserWarning, match="no run kept the limits"):
        run(0.5)


def test_a_judge_may_skip():
    answers = itertools.cycle(["skip", "a", "b"])
    history = oa.tune(cost, lambda a, b: next(answers), BOX, n_duels=4).tuner.history
    assert [row["answer"] for row in history] == ["skip", "a", "b"] * 2
    with pytest.warns(UserWarning, match="in a row were skipped"):
        oa.tune(cost, lambda a, b: "skip", BOX, sampler="random")


def test_both_orders_make_a_disagreement_a_tie():
    tuner = oa.tune(cost, lambda a, b: a < b + 0.1, BOX, both_orders=True, random_state=0).tuner
    for row in tuner.history:
        gap = cost(tuner.arms[row["b"]].weights) - cost(tuner.arms[row["a"]].weights)
        assert row["answer"] == ("tie" if abs(gap) < 0.1 else "a" if gap > 0 else "b")


def test_a_timeout_costs_no_training():
    rng, trained, timeouts = np.random.default_rng(0), [], []

    def flaky(a, b):
        if rng.random() < 0.15:
            timeouts.append(a)
            raise TimeoutError
        return a < b

    def train(weights, arm):
        trained.append(arm.id)
        return cost(weights)

    result = oa.tune(train, flaky, BOX, with_arm=True, both_orders=True, retries=3)
    assert len(timeouts) > 5
    assert (len(result.tuner.history), len(trained)) == (30, len(set(trained)))
    with pytest.raises(TimeoutError):
        oa.tune(cost, flaky, BOX, n_duels=100, sampler="random")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "exactly one of"),
        ({"prefer": less, "minimize": float}, ValueError, "prefer and minimize"),
        ({"minimize": "loss"}, TypeError, "a name in measure"),
        ({"minimize": str}, TypeError, "one number"),
        ({"minimize": float, "n_runs": 3, "n_duels": 3}, ValueError, "only one"),
        ({"minimize": float, "both_orders": True}, ValueError, "is for prefer"),
        ({"minimize": float, "limits": {"a": (0, 1)}}, ValueError, "give measure="),
        ({"minimize": "b", "measure": lambda m: {"a": m}}, ValueError, "lacks the objective 'b'"),
        ({"minimize": float, "n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        oa.tune(cost, domain=BOX, **options)
