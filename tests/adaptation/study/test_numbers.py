"""Studies with numbers, measures and limits."""

import numpy as np
import pandas as pd
import pytest

import objadapt as oa

BOX = oa.Box({"x": (0, 1), "y": (0, 1)})


def cost(arm):
    return ((arm.weights - [0.8, 0.25]) ** 2).sum()


def studied(result, n_runs, domain=BOX, **options):
    tuner = oa.Tuner(domain, **{"direction": "minimize", "random_state": 0} | options)
    for _ in range(n_runs):
        tuner.report(arm := tuner.suggest(), result(arm))
    return tuner


def test_the_start_and_added_arms_come_first_and_then_new_ones_apart():
    tuner = oa.Tuner(BOX, direction="minimize", random_state=0)
    added, outside = tuner.add([0.1, 0.1]), tuner.add([2, 2], outside=True)
    arms = [tuner.suggest() for _ in range(6)]
    assert arms[:2] == [tuner.arms[0], added]
    assert outside not in arms
    assert tuner.pending_arms == arms
    points = np.array([arm.weights for arm in arms])
    assert (np.linalg.norm(points[:, None] - points, axis=2) + np.eye(6)).min() > 0.05
    assert not tuner.open_duels


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
@pytest.mark.parametrize(("sampler", "close"), [("gp", 0.003), ("linear", 0.1), ("random", 0.1)])
def test_numbers_lead_to_the_optimum(direction, sign, sampler, close):
    tuner = studied(lambda arm: sign * cost(arm), 20, direction=direction, sampler=sampler)
    assert cost(tuner.best()) < close


def test_the_luckiest_run_need_not_be_best():
    tuner, rng = oa.Tuner(oa.Box([(0, 1)]), direction="maximize"), np.random.default_rng(0)
    for x in np.linspace(0, 1, 40):
        tuner.report(tuner.add([x]), x + 0.15 * rng.normal())
    tuner.report(tuner.add([0.3]), 2)
    assert tuner.best().weights[0] > 0.8


def test_a_second_report_is_a_second_run():
    tuner = oa.Tuner(BOX, direction="minimize")
    lucky, steady = tuner.add([0, 0]), tuner.add([1, 1])
    tuner.report(lucky, 1)
    tuner.report(steady, 2)
    assert tuner.best() == lucky
    for value in (8, 9):
        tuner.report(lucky, value)
    assert (tuner.best(), tuner.measures[lucky.id]) == (steady, {"value": 6})


def test_numbers_and_answers_inform_one_model():
    tuner = studied(cost, 6)
    champion, rival = tuner.best(), tuner.add([0.8, 0.25])
    for _ in range(4):
        tuner.tell(tuner.ask(pair=(rival, champion)), "a")
    assert tuner.best() == rival


@pytest.mark.parametrize("value", [2, np.float32(2), np.array([[2.0]]), pd.Series([2.0])])
def test_one_element_is_a_number(value):
    assert studied(lambda arm: value, 1).reports == [{"arm": 0, "measures": {"value": 2}}]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_run_that_diverges_fails_and_repels(value):
    with pytest.warns(UserWarning, match="NaN or infinite"):
        tuner = studied(lambda arm: value if arm.weights[0] > 0.6 else cost(arm), 30)
    assert 0.45 < tuner.best().weights[0] <= 0.6
    assert len(tuner.failed_arms) < 15


def test_integers_and_choices_are_found_and_never_repeated():
    box = oa.Box({"n": oa.Integer(1, 9), "kind": oa.Choice(["p", None, 3])})
    tuner = studied(lambda a: abs(a.params["n"] - 7) + 3 * (a.params["kind"] is not None), 16, box)
    assert tuner.best().params == {"n": 7, "kind": None}
    assert len({tuple(arm.weights) for arm in tuner.arms}) == 16


def test_each_run_meets_several_earlier_ones_before_the_next():
    tuner = oa.Tuner(BOX, answers_per_run=3, random_state=0)
    for _ in range(12):
        duel = tuner.ask()
        tuner.tell(duel, "a" if cost(duel.a) < cost(duel.b) else "b")
    assert [row["a"] for row in tuner.history] == [1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]
    assert len({(row["a"], row["b"]) for row in tuner.history}) == 12


def measures(arm):
    x, y = arm.weights
    return {"t1": 2 - x + (y - 0.4) ** 2, "t2": 1 + x, "seconds": 90}


def test_the_best_arm_keeps_the_limit_that_binds():
    tuner = studied(measures, 25, objective="t1", limits={"t2": (None, 1.7), "seconds": (1, 99)})
    assert 0.62 < tuner.best().params["x"] <= 0.7
    summary = tuner.summary()
    assert (summary.binding, summary.keeps_limits) == ("t2", True)
    assert min(summary.limits.values()) > 0.5
    assert summary.measures == measures(tuner.best())
    assert "'t2' binds" in summary.advice


def test_it_says_when_no_arm_keeps_the_limits():
    summary = studied(measures, 12, objective="t1", limits={"t2": (None, 0.5)}).summary()
    assert not summary.keeps_limits
    assert "No arm keeps the limits" in str(summary)


def test_a_study_of_answers_takes_limits_too():
    tuner = oa.Tuner(BOX, limits={"t2": (None, 1.7)}, random_state=0)
    for _ in range(20):
        duel = tuner.ask()
        for arm in {duel.a, duel.b} - {tuner.arms[i] for i in tuner.measures}:
            tuner.report(arm, measures(arm))
        tuner.tell(duel, "a" if measures(duel.a)["t1"] < measures(duel.b)["t1"] else "b")
    assert 0.55 < tuner.best().params["x"] <= 0.7


def test_the_front_equals_a_comparison_of_all_pairs():
    tuner, rng = oa.Tuner(BOX), np.random.default_rng(0)
    points = rng.integers(6, size=(40, 3))
    for point in points:
        tuner.report(tuner.add(rng.random(2)), dict(zip("abc", point * [1, -1, 1], strict=True)))
    beaten = [((points <= p).all(axis=1) & (points < p).any(axis=1)).any() for p in points]
    front = tuner.front({"a": "minimize", "b": "maximize", "c": "minimize"})
    assert sorted(arm.id - 1 for arm in front) == np.flatnonzero(np.logical_not(beaten)).tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.report(0, {"t1": 1}), ValueError, "lacks the limited measure 't2'"),
        (lambda t: t.report(0, {"t2": 1}), ValueError, "lacks the objective 't1'"),
        (lambda t: t.report(0, {"t1": [1, 2], "t2": 1}), TypeError, "'t1' must be one number"),
        (lambda t: t.report(0, "0.3"), TypeError, "one number"),
        (lambda t: t.report(9, {"t1": 1, "t2": 1}), ValueError, "arm 9 is unknown"),
        (lambda t: t.report("r9", {"t1": 1, "t2": 1}), ValueError, "'r9'"),
        (lambda t: t.front({"t3": "minimize"}), ValueError, "'t3' is unknown"),
        (lambda t: t.front({"t1": "low"}), ValueError, "direction of 't1'"),
        (lambda t: oa.Tuner(BOX).report(0, 1.0), ValueError, "no direction"),
        (lambda t: oa.Tuner(BOX, objective="t1"), ValueError, "needs a direction"),
        (lambda t: oa.Tuner(BOX, limits={"t2": (2, 1)}), ValueError, "'t2' has its low end 2"),
        (lambda t: oa.Tuner(BOX, limits={"t2": 1}), TypeError, "low, high"),
        (lambda t: oa.Tuner(BOX, direction="maximize", path=t.path), ValueError, "direction"),
        (lambda t: oa.Tuner(BOX, limits={"t2": (0, 1)}, path=t.path), ValueError, "limits"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, call, error, message):
    path = tmp_path / "s.db"
    tuner = studied(measures, 2, objective="t1", limits={"t2": (None, 2)}, path=path)
    before = path.read_bytes()
    with pytest.raises(error, match=message):
        call(tuner)
    assert path.read_bytes() == before
