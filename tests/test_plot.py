import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import objadapt as oa


@pytest.fixture
def ax():
    return Figure().subplots()


def study(domain, rows):
    """Arm 1 beats the start and loses to arm 2. Arm 3 has failed, and arm 4 waits."""
    tuner = oa.Tuner(domain, sampler="random", start=rows[0])
    for row in rows[1:]:
        tuner.add(row)
    tuner.tell(tuner.ask(), "a")
    tuner.tell(tuner.ask(pair=(1, 2)), "b")
    tuner.fail(3)
    return tuner


def lines(ax):
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_regret_is_the_median_of_the_runs(ax):
    runs = [[9, 3, 0], [1, 1, 1], [5, 5, 2]]
    assert oa.plot.regret({"gp": runs, "flat": [1, 1]}, ax, log=True) is ax
    assert lines(ax) == {"gp": [[1, 5], [2, 3], [3, 1]], "flat": [[1, 1], [2, 1]]}
    assert len(ax.collections) == 1
    assert ax.get_yscale() == "log"


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"cumulative": True}, [4, 6, 6]), ({"window": 2}, [4, 3, 1]), ({"window": 9}, [4, 3, 2])],
)
def test_regret_summed_and_smoothed(ax, options, expected):
    assert oa.plot.regret([4, 2, 0], ax, **options).lines[0].get_ydata().tolist() == expected


def test_two_weights_are_a_plane_with_arrows_to_the_winners(ax):
    rows = [[1, 0], [10, 0.1], [100, 0.2], [3, 0.3], [5, 0.4]]
    oa.plot.weights(study(oa.Box({"a$^$": (1, 100), "b": (0, 1)}, log=["a$^$"]), rows), ax)
    kinds = ["never won", "won a duel", "best so far", "failed", "not judged"]
    assert lines(ax) == {kind: [row] for kind, row in zip(kinds, rows, strict=True)}
    assert [[[*t.xyann], [*t.xy]] for t in ax.texts] == [rows[0:2], rows[1:3]]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")
    ax.figure.savefig(io.BytesIO())  # the name is no formula


def test_one_weight_is_drawn_against_the_arms_id(ax):
    tuner = study(oa.Box([(0, 9), (0, 9)]), [[0, i + 4] for i in range(5)])
    assert lines(oa.plot.weights(tuner, ax, names=["w2"]))["best so far"] == [[2, 6]]


def test_more_weights_are_lines_across_their_ranges(ax):
    domain = oa.Box({"a": (1, 100), "b": (0, 4), "c": (-1, 1)}, log=["a"])
    oa.plot.weights(study(domain, [[1, 0, 0], [2, 0, 0], [10, 1, 1], [3, 0, 0], [4, 0, 0]]), ax)
    np.testing.assert_allclose(lines(ax)["best so far"], [[0, 0.5], [1, 0.25], [2, 1]])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a\n(log)", "b", "c"]


@pytest.mark.parametrize("domain", [oa.Sphere(2), oa.Simplex(4), oa.ShiftedBall(40, 3.0)])
def test_every_arm_is_in_view(ax, domain):
    result = oa.tune(sum, lambda a, b: a > b, domain, n_duels=6, sampler="random", random_state=0)
    points = np.vstack([line.get_xydata() for line in oa.plot.weights(result, ax).lines])
    assert all(ax.viewLim.contains(*point) for point in points)


def test_a_search_on_a_new_figure():
    X = np.random.default_rng(0).normal(size=(20, 2))
    search = oa.ObjectiveSearch(Ridge(), "rmse", domain=oa.Box({"alpha": (0.1, 9)}), n_duels=2)
    ax = oa.plot.weights(search.fit(X, X[:, 0]))
    pyplot.close(ax.figure)
    assert lines(ax)["best so far"][0][1] == search.best_weights_[0]


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(120, 3)), np.array(list("abcd") * 30)
    y = np.where(np.isin(task, ["a", "c"]), X[:, 0], -X[:, 0]) + 0.1 * rng.normal(size=120)
    return oa.MultiTaskRidgeCV().fit(X, y, task=task)


def test_coupling_shows_the_similarities(ax, model):
    oa.plot.coupling(make_pipeline(model), ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), model.task_similarity())
    assert [label.get_text() for label in ax.get_yticklabels()] == list("abcd")


def test_coupling_can_put_alike_tasks_together(ax, model):
    oa.plot.coupling(SimpleNamespace(best_estimator_=model), ax, cluster=True)
    order = [label.get_text() for label in ax.get_yticklabels()]
    assert set(order[:2]) in ({"a", "c"}, {"b", "d"})
    assert ax.images[0].get_array()[0, 1] > 0.9


def test_path_shows_each_candidate_and_the_choice(ax, model):
    *curves, choice = oa.plot.path(model, ax).lines
    assert [curve.get_label() for curve in curves] == list(model.cv_errors_)
    assert choice.get_xydata().tolist() == [[model.alpha_, model.best_error_]]
    assert model.best_error_ in curves[list(model.cv_errors_).index(model.best_label_)].get_ydata()


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: oa.plot.regret([]), ValueError, "empty"),
        (lambda: oa.plot.regret([np.nan]), ValueError, "NaN"),
        (lambda: oa.plot.regret([1], "left"), TypeError, "ax must be"),
        (lambda: oa.plot.weights(oa.ObjectiveSearch(Ridge(), "r2")), TypeError, "fitted"),
        (lambda: oa.plot.weights(oa.Tuner(oa.Simplex(2)), names=["x"]), ValueError, "names"),
        (lambda: oa.plot.coupling(oa.MultiTaskRidge()), TypeError, "fitted"),
        (lambda: oa.plot.path(Ridge()), TypeError, "MultiTaskRidgeCV"),
    ],
)
def test_bad_input_opens_no_figure(draw, error, message):
    before = pyplot.get_fignums()
    with pytest.raises(error, match=message):
        draw()
    assert pyplot.get_fignums() == before


def test_without_matplotlib_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(ImportError, match="pip install"):
        oa.plot.regret([1])


@pytest.fixture(scope="module")
def limited():
    box = oa.Box({"$x$": (0.01, 1), "n": oa.Integer(1, 4), "kind": oa.Choice(["p", None])}, ["$x$"])
    return oa.tune(
        lambda w: {"t1": 2 - w[0] + w[2], "t2": 1 + w[0]},
        domain=box,
        measure=dict,
        minimize="t1",
        limits={"t2": (None, 1.5)},
        n_runs=12,
        random_state=0,
    ).tuner


def test_the_tradeoff_marks_the_front_the_limit_the_start_and_the_best(ax, limited):
    lines = {line.get_label(): line for line in oa.plot.tradeoff(limited, "t1", "t2", ax).lines}
    front = limited.front({"t1": "minimize", "t2": "minimize"})
    for name, arms in {"best": [limited.best()], "start": limited.arms[:1], "front": front}.items():
        expected = [[*limited.measures[arm.id].values()] for arm in arms]
        assert lines[name].get_xydata().tolist() == expected
    assert set(lines["limit"].get_ydata()) == {1.5}
    with pytest.raises(ValueError, match="'t3' is unknown"):
        oa.plot.tradeoff(limited, "t1", "t3", ax)


def test_the_ranking_is_drawn_in_the_objectives_units(ax, limited):
    drawn = oa.plot.ranking(limited, ax, top=5).lines[0].get_xdata()
    assert list(drawn) == [-row["value"] for row in limited.ranking()[:5]]


@pytest.mark.parametrize("draw", [oa.plot.summary, oa.plot.weights])
def test_choices_are_drawn_by_name(ax, limited, draw):
    draw(limited, ax).figure.canvas.draw()
    assert {"p", "None"} <= {text.get_text() for text in ax.texts}
