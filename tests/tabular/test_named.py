"""A model chosen by name: the command's rules, from Python."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import objadapt as oa
from objadapt.cli import main

pd = pytest.importorskip("pandas")


def shops(n=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row_id": rng.permutation(n),
            "size": rng.normal(size=n).round(2),
            "age": np.where(np.arange(n) % 11, rng.integers(40, size=n), np.nan),
            "town": rng.choice(["Łódź", "Kyoto", "Lima"], n),
        }
    )
    z = frame["size"] + (frame.town == "Lima") + rng.normal(0, 0.3, n)
    return frame.assign(
        open=np.where(z > 0.2, "yes", "no"),
        old=frame.age > 20,
        tier=np.array(["low", "mid", "high"])[np.digitize(z, [-0.3, 0.8])],
        sales=(50 + 9 * z).round(1).where(np.arange(n) % 13 > 0),
        visits=(3 - z).round(2),
    )


FRAME = shops()
X = FRAME.iloc[:, :4]


def command(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr().out


def assert_agree(capsys, folder, path, targets, flags, **settings):
    out, frame = folder / "m.oa", pd.read_csv(path)
    command(capsys, "fit", path, "--targets", ",".join(targets), "--duels", 3, "--out", out, *flags)
    model = oa.TableModel(n_duels=3, random_state=0, **settings)
    model.fit(frame.drop(columns=targets), frame[targets])
    saved = oa.load(out)
    respond = "decision_function" if hasattr(model, "decision_function") else "predict"
    assert_array_equal(getattr(model, respond)(frame), getattr(saved, respond)(frame))
    assert_array_equal(model.predict(frame), saved.predict(frame))
    assert model.columns_ == saved.columns_
    printed = json.loads(command(capsys, "evaluate", out, path, "--json"))["measures"]
    assert model.evaluate(frame, frame[targets[::-1]]) == printed


@pytest.mark.filterwarnings("ignore:'row_id' is taken")
@pytest.mark.parametrize(
    ("targets", "flags", "settings"),
    [
        ("open old", "", {}),
        ("tier", "--model limo --prefer macro_f1", {"estimator": "limo", "prefer": "macro_f1"}),
        ("open", "--sampler random --ignore age", {"sampler": "random", "ignore": "age"}),
        ("sales visits", "--id row_id", {"id_column": "row_id"}),
        ("sales", "--task town", {"task_column": "town"}),
        ("sales", "--model trees", {"estimator": "trees"}),
        ("tier", "--model trees", {"estimator": "trees"}),
    ],
)
def test_a_frame_gives_the_commands_model(capsys, tmp_path, targets, flags, settings):
    FRAME[[*X, *targets.split()]].to_csv(path := tmp_path / "shops.csv", index=False)
    assert_agree(capsys, tmp_path, path, targets.split(), flags.split(), **settings)


def test_a_real_table_gives_the_commands_model(capsys, tmp_path, data_dir):
    path = data_dir / "multitask/school.csv"
    assert_agree(capsys, tmp_path, path, ["score"], ["--task", "task"], task_column="task")


@pytest.mark.parametrize("library", ["polars"])
@pytest.mark.parametrize("targets", [["tier"], ["sales", "visits"]])
def test_every_library_gives_the_same(library, targets):
    module = pytest.importorskip(library)
    make = module.DataFrame if library == "polars" else module.table
    cells = FRAME.astype(object).where(FRAME.notna(), None)
    other, answers = make(cells[list(X)].to_dict("list")), make(cells[targets].to_dict("list"))
    model = oa.TableModel(id_column="row_id", n_duels=1, random_state=0)
    expected = model.fit(X, FRAME[targets]).evaluate(X, FRAME[targets])
    assert model.fit(other, answers).evaluate(other, answers) == expected
    assert model.target_names_ == targets


def test_it_says_how_each_column_was_read():
    with pytest.warns(UserWarning, match="'row_id' is taken as the id"):
        model = oa.TableModel(ignore=["old", "visits"]).fit(FRAME, FRAME.sales)
    assert model.columns_ == {
        **dict.fromkeys(["row_id", "old", "visits"], "ignore"),
        **dict.fromkeys(["size", "age", "open", "sales"], "number"),
        **dict.fromkeys(["town", "tier"], "category"),
    }


def test_another_column_with_a_targets_name_is_not_dropped_in_silence():
    with pytest.warns(UserWarning, match="'size' is named like a target"):
        model = oa.TableModel(id_column="row_id").fit(X, {"size": FRAME.visits})
    assert model.feature_names_in_ == ["age", "town"]


def test_score_is_the_r2_that_evaluate_gives():
    y, weight = FRAME[["sales", "visits"]], np.arange(len(X)) % 3
    model = oa.TableModel(id_column="row_id").fit(X, y)
    y = y.assign(visits=1.0)
    expected = oa.metrics.r2(y.sales, model.predict(X)[:, 0], sample_weight=weight)
    assert_allclose([model.score(X, y, weight), model.evaluate(X, y, weight)["r2"]], expected)


def test_trees_learn_what_a_line_cannot():
    x = np.random.default_rng(0).normal(size=(800, 2))
    trees, ridge = (
        cross_val_score(oa.TableModel(name, random_state=0), x, abs(x[:, 0]), cv=2).mean()
        for name in ("trees", "ridge")
    )
    assert trees > 0.8 > 0.1 > ridge


def test_an_estimator_gets_the_seed_and_is_not_changed():
    ranker = oa.LIMO()
    model = oa.TableModel(ranker, random_state=7).fit(X, FRAME.tier)
    assert (model.estimator_.random_state, ranker.random_state) == (7, None)


@pytest.mark.parametrize(
    ("settings", "target", "cause"),
    [
        ({"estimator": "forest"}, "open", "estimator must be one of 'auto'"),
        ({"estimator": None}, "open", "estimator must be one of 'auto'"),
        ({"prefer": "speed"}, "open", "^prefer must be one of"),
        ({"prefer": "coverage"}, "sales", "give estimator='margin'"),
        ({"estimator": oa.LIMO(), "prefer": "coverage"}, "open", "give an ObjectiveSearch"),
        ({"estimator": "limo", "task_column": "town"}, "open", "^task_column needs"),
        ({"ignore": ["size", "age", "town"]}, "sales", "no column left"),
        ({"ignore": "city"}, "sales", "ignore: X has no column 'city'"),
        ({"task_column": 3}, "sales", "task_column: X has no column '3'"),
        ({"n_duels": -1}, "open", "n_duels"),
    ],
)
def test_bad_settings_are_named_and_change_nothing(settings, target, cause):
    model = oa.TableModel(id_column="row_id").fit(X, FRAME.visits)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**settings).fit(X, FRAME[target])
    assert_array_equal(model.predict(X), expected)
