"""`demo`, `fit`, `predict` and `evaluate`, as a user with a spreadsheet runs them."""

import contextlib
import csv
import io
import json
import os
import shlex
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score

import objadapt as oa
from objadapt.cli import main
from objadapt.metrics.by_name import MEASURES

pd = pytest.importorskip("pandas")

TARGETS = ["Churn", "Upsell", "Tier", "Spend", "Visits"]


def customers(n=150):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Customer ID": [f"{i:05d}" for i in range(n)],
            "Note": [f"call, day {i}" for i in range(n)],
            "Age": rng.integers(18, 80, n).astype(float),
            "Score": rng.normal(size=n).round(3),
            "Plan": rng.choice(["basic", "plus", "prö"], n),
            "Sex": rng.choice(["f", "m"], n),
        }
    )
    z = (frame.Age - 50) / 15 + frame.Score + (frame.Plan == "prö")
    frame = frame.assign(
        Churn=np.where(z > 0.3, "Yes", "No"),
        Upsell=frame.Score < 0,
        Tier=np.array(["low", "mid", "=high"])[np.digitize(z, [-0.5, 1])],
        Spend=(500 + 100 * z + rng.normal(size=n)).round(2),
        Visits=(3 - z).round(1),
    )
    frame.loc[::25, "Age"] = np.nan
    return frame


FRAME = customers()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds crm.csv, as a German spreadsheet saves it."""
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("crm.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")

    def command(line, code=0):
        returned = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert returned == code, err
        return SimpleNamespace(out=out, err=err)

    return command


def fit(run, targets, options=""):
    others = " ".join(name for name in TARGETS if name not in targets.split(","))
    line = (
        f"fit crm.csv --targets {targets} --ignore {others} --duels 2 --json --out m.oa {options}"
    )
    result = run(line)
    return json.loads(result.out), result.err


def table(text):
    """Read CSV output, with numbers rounded as Python does it."""
    frame = pd.read_csv(io.StringIO(text), dtype=str)
    for name in frame.columns.difference(["Customer ID"]):
        with contextlib.suppress(ValueError):
            frame[name] = list(map(float, frame[name]))
    return frame


def test_demo(run):
    result = run("demo --duels 3")
    assert all(word in result.out for word in ("MarginRanker", "labelwise", "default", *MEASURES))
    assert "duels" in result.err  # the progress bar


def test_labels(run):
    report, err = fit(run, "Churn,Upsell")
    assert (report["model"], report["sampler"], report["features"]) == ("MarginRanker", "gp", 6)
    assert (report["train_rows"], report["test_rows"]) == (120, 30)
    assert report["test"]["learned"]["macro_auc"] > 0.95
    assert "filled 6 missing" in err
    assert report["columns"]["Note"] == "text"
    model = oa.load("m.oa")
    assert model.estimator_.weights == tuple(report["weights"].values())
    predicted = table(run("predict m.oa crm.csv").out)
    assert list(predicted)[:5] == ["Customer ID", "Churn", "Upsell", "Churn_score", "Upsell_score"]
    assert list(predicted)[5:] == ["Churn_probability", "Upsell_probability"]
    assert predicted["Customer ID"].tolist() == FRAME["Customer ID"].tolist()
    assert_array_equal(predicted.iloc[:, 1:3], model.predict(FRAME))
    assert_array_equal(predicted.iloc[:, 3:5], model.decision_function(FRAME))
    assert_array_equal(predicted.iloc[:, 5:], model.predict_proba(FRAME))
    truth = np.c_[FRAME.Churn == "Yes", FRAME.Upsell]
    measures = json.loads(run("evaluate m.oa crm.csv --json").out)["measures"]
    assert measures["micro_f1"] == oa.metrics.micro_f1(truth, model.predict(FRAME))
    assert measures["micro_auc"] == oa.metrics.micro_auc(truth, model.decision_function(FRAME))


def test_the_seed_decides_and_the_threads_do_not(run):
    first, threads, other = (fit(run, "Churn,Upsell", o)[0] for o in ("", "--jobs 2", "--seed 1"))
    assert first == threads
    assert first["test"] != other["test"]


def test_the_papers_method(run):
    report, _ = fit(run, "Churn,Upsell", "--model limo --sampler dl2m --prefer macro_f1")
    assert (report["model"], list(report["default_weights"].values())) == ("LIMO", [1, 1])
    assert oa.load("m.oa").estimator_.threshold == "macro_f1"


def test_a_new_file_in_another_shape(run):
    fit(run, "Churn", "--model margin --ignore Note")
    model = oa.load("m.oa")
    new = FRAME[["Sex", "Plan", "Score", "Age"]][1:4].assign(Extra=1, Sex="F")
    new.iloc[0, 1], new.iloc[1, 3] = "gold", np.nan
    new.rename(columns=str.upper).to_csv("new.tsv", sep="\t", index=False, encoding="utf-16")
    result = run("predict m.oa new.tsv --out out.csv")
    assert all(words in result.err for words in ("'gold'", "filled 1 missing", "no id column"))
    prepared = [
        [new.Age.iloc[0], new.Score.iloc[0], 0, 0, 0, 0],
        [FRAME.Age.mean(), new.Score.iloc[1], *(new.Plan.iloc[1] == np.unique(FRAME.Plan)), 0],
    ]
    expected = model.estimator_.decision_function(np.array(prepared)).ravel()
    assert_allclose(pd.read_csv("out.csv").Churn_score[:2], expected, rtol=1e-6)
    assert "lacks the targets 'Churn'" in run("evaluate m.oa new.tsv", 2).err
    new.drop(columns="Age").to_csv("less.csv")
    assert "lacks the features 'Age'" in run("predict m.oa less.csv", 2).err


def test_classes_stay_text_in_a_spreadsheet(run):
    report, _ = fit(run, "Tier")
    assert report["kind"] == "classes"
    assert report["test"]["learned"]["accuracy"] > 0.6
    model, predicted = oa.load("m.oa"), table(run("predict m.oa crm.csv").out)
    assert set(predicted.Tier) == {"low", "mid", "'=high"}
    assert predicted.Tier.str.lstrip("'").tolist() == model.predict(FRAME).tolist()
    assert model.score(FRAME, FRAME.Tier) == np.mean(model.predict(FRAME) == FRAME.Tier)


def test_labels_beside_classes(run):
    fit(run, "Upsell,Tier")
    assert list(table(run("predict m.oa crm.csv").out))[1:4] == ["Upsell", "Tier", "Upsell_score"]
    upsell, tier = oa.load("m.oa").predict(FRAME).T
    assert np.mean(upsell == FRAME.Upsell) > 0.8
    assert np.mean(tier == FRAME.Tier) > 0.6


def test_numbers(run):
    report, _ = fit(run, "Spend,Visits")
    assert report["model"] == "MultiTaskRidgeCV"
    assert report["test"]["learned"]["r2"] > 0.8
    model, truth = oa.load("m.oa"), FRAME[["Spend", "Visits"]]
    assert not hasattr(model, "decision_function")
    measures = json.loads(run("evaluate m.oa crm.csv --json").out)["measures"]
    assert measures["r2"] == pytest.approx(r2_score(truth, model.predict(FRAME)))
    assert measures["r2"] == pytest.approx(model.score(FRAME, truth))
    assert measures["rmse"] == pytest.approx(
        np.sqrt(np.mean((truth.values - model.predict(FRAME)) ** 2))
    )
    again = clone(model).fit(FRAME[["Customer ID", *model.feature_names_in_]], truth)
    assert_allclose(again.predict(FRAME), model.predict(FRAME))


@pytest.mark.parametrize("target", ["Spend", "Churn"])
def test_tasks(run, target):
    report, _ = fit(run, target, "--task Plan --model ridge --ignore Note")
    assert (report["model"], report["tasks"], report["features"]) == ("MultiTaskRidgeCV", 3, 3)
    model = oa.load("m.oa")
    assert_array_equal(table(run("predict m.oa crm.csv").out)[target], model.predict(FRAME))
    assert model.score(FRAME, FRAME[target]) > 0.8
    respond = getattr(model, "decision_function", model.predict)
    each = [respond(FRAME.assign(Plan=plan)) for plan in set(FRAME.Plan)]
    with pytest.warns(UserWarning, match="not seen"):
        assert_allclose(respond(FRAME.assign(Plan="new")), np.mean(each, axis=0), atol=1e-9)


@pytest.mark.parametrize("targets", ["Churn,Upsell", "Spend,Visits", "Spend"])
def test_plot(run, tmp_path, targets):
    pytest.importorskip("matplotlib")
    fit(run, targets, "--plot p.svg")
    words = {"Churn,Upsell": "labelwise", "Spend,Visits": "Visits", "Spend": "alpha"}
    assert words[targets] in (tmp_path / "p.svg").read_text("utf-8")


def test_without_matplotlib_it_says_how_to_get_the_picture(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install matplotlib" in fit(run, "Spend", "--plot p.png")[1]


@pytest.mark.parametrize("target", ["Churn", "Tier", "Spend", "Churn,Upsell"])
def test_a_tiny_file(run, target):
    FRAME[:6].to_csv("crm.csv", index=False)
    assert "measures are rough" in fit(run, target)[1]
    assert len(table(run("predict m.oa crm.csv").out)) == 6


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("-2", "Spend Visits"),
        ("spend:", "Spend Visits"),
        ("Visits --targets Age:Score", "Visits Age Score"),
    ],
)
def test_forms_of_targets(run, words, names):
    assert json.loads(run(f"fit crm.csv --json --targets {words}").out)["targets"] == names.split()


def test_without_names_columns_go_by_position(run):
    numbers = FRAME[["Score", "Visits", "Spend"]]
    numbers.to_csv("bare.csv", header=False, index=False)
    numbers.iloc[:, :2].to_csv("named.csv", index=False)
    run("fit bare.csv --targets -1 --out m.oa")
    bare, named = run("predict m.oa bare.csv"), run("predict m.oa named.csv")
    assert bare.out == named.out
    assert "by position" in bare.err
    assert "by position" in named.err
    assert_array_equal(table(bare.out).column3, oa.load("m.oa").predict(numbers.values[:, :2]))
    assert "needs 3 or 2" in run("predict m.oa crm.csv", 2).err


@pytest.mark.parametrize(
    ("labels", "names"),
    [(("-1", "+1"), ["target"]), (("0", "1,2"), ["label0", "label1", "label2"])],
)
def test_libsvm_files_of_other_widths(run, tmp_path, labels, names):
    rows = [f"{labels[i % 2]} {1 + i % 2}:1 {3 + i % 5}:1" for i in range(40)]
    (tmp_path / "train").write_text("\n".join(rows))
    run("fit train --duels 1 --out m.oa")
    for text in ("{0} 1:1\n{1} 2:1\n", "{0} 1:1 99:5\n{1} 2:1\n"):
        (tmp_path / "test").write_text(text.format(*labels))
        predicted = table(run("predict m.oa test").out)[names].values.tolist()
        assert predicted == ([[-1], [1]] if len(names) == 1 else [[1, 0, 0], [0, 1, 1]])
        assert json.loads(run("evaluate m.oa test --json").out)["measures"]["hamming_loss"] == 0


def test_a_blank_row_is_predicted_and_an_empty_line_is_none(run, tmp_path):
    fit(run, "Spend")
    (tmp_path / "new.csv").write_text("Age,Score,Plan,Sex\n30,1,plus,f\n,,,\n\n40,0,plus,m\n")
    result = run("predict m.oa new.csv")
    assert len(table(result.out)) == 3
    assert "lacks the column 'Note'" in result.err
    assert "no rows of their own" in result.err


@pytest.mark.parametrize("as_frame", [True, False])
def test_estimators_saved_from_python(run, as_frame):
    columns = ["Visits", "Score"] if as_frame else ["Score", "Visits"]
    X = FRAME[columns] if as_frame else FRAME[columns].values
    ignore = "--ignore 'Customer ID:Age' Plan:Spend"
    ranker = oa.LIMO(random_state=0).fit(X, FRAME.Tier)
    oa.save(ranker, "m.oa")
    result = run(f"predict m.oa crm.csv {ignore}")
    assert ("by position" in result.err) != as_frame
    assert table(result.out).y1.str.lstrip("'").tolist() == ranker.predict(X).tolist()
    ignore = "--ignore 'Customer ID:Age' Sex:Tier"
    ridge = oa.MultiTaskRidge().fit(X, FRAME.Spend, task=FRAME.Plan)
    oa.save(ridge, "m.oa")
    report = json.loads(
        run(f"evaluate m.oa crm.csv --json --targets Spend --task Plan {ignore}").out
    )
    assert report["measures"]["r2"] == pytest.approx(ridge.score(X, FRAME.Spend, task=FRAME.Plan))


def test_a_saved_estimator_with_a_task_column(run):
    X = FRAME[["Score", "Plan"]]
    oa.save(ridge := oa.MultiTaskRidge(task_column="Plan").fit(X, FRAME.Spend), "m.oa")
    assert_allclose(table(run("predict m.oa crm.csv").out).y1, ridge.predict(X))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "give a command"),
        ("fit", "required: DATA"),
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit crm.csv", "give --targets"),
        ("fit crm.csv --targets Chrn", "did you mean 'Churn'"),
        ("fit crm.csv --targets Tier:Churn", "write Churn:Tier"),
        ("fit crm.csv --targets Note", "free text"),
        ("fit crm.csv --targets Tier,Spend", "'Spend' holds numbers, but 'Tier' holds text"),
        ("fit crm.csv --targets Spend --model margin", "a ranker needs labels"),
        ("fit crm.csv --targets Spend --prefer coverage", "is for a ranker"),
        ("fit crm.csv --targets Churn --prefer coverage", "there is only one"),
        ("fit crm.csv --targets Churn --prefer speed", "--prefer must be one of"),
        ("fit crm.csv --targets Spend --column Plan", "NAME=KIND"),
        ("fit crm.csv --targets Spend --column Plan=word", "kind of the column 'Plan'"),
        ("fit crm.csv --targets Spend --column Plam=text", "did you mean 'Plan'"),
        ("fit crm.csv --targets Spend --column Plan=number", "line 2: 'Plan' needs a number"),
        ("fit crm.csv --targets Spend --column Sex=date", "'Sex' is not a date"),
        ("fit crm.csv --targets Spend --sheet One", "no Excel workbook"),
        ("fit crm.csv --targets Spend --encoding ascii", "is not ascii"),
        ("fit crm.csv --targets Spend --task Age", "line 2: the task column 'Age' is blank"),
        ("fit crm.csv --targets Spend --ignore :Tier Visits", "no column left"),
        ("fit crm.csv --targets Churn --duels -1", "0 or more"),
        ("fit crm.csv --targets Churn --out crm.csv", "would overwrite"),
        ("fit crm.csv --targets Churn --out absent/m.oa", "does not exist"),
        ("predict crm.csv crm.csv", "not a saved objadapt model"),
        ("predict sampler.oa crm.csv", "no fitted model"),
    ],
)
def test_bad_input_gets_one_line(run, line, cause):
    oa.save(oa.DL2M(oa.Sphere(2)), "sampler.oa")
    result = run(line, 2)
    assert not result.out
    assert len(result.err.splitlines()) == 1
    assert cause in result.err


def test_help_names_every_measure_and_imports_no_numpy():
    script = (
        "import sys, objadapt.cli as c; c.main(['fit', '--help']); print('numpy' in sys.modules)"
    )
    *text, imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(MEASURES) <= {word.strip(",") for word in text}
    assert imported == "False"


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c(run, tmp_path):
    line = "-m objadapt fit crm.csv --targets Churn --duels 100000 --out m.oa"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        seen = b""
        while b"duel/s" not in seen:
            seen += (more := process.stderr.read1())
            assert more, seen
        process.send_signal(signal.SIGINT)
        seen += process.stderr.read()
    assert process.returncode == 130
    assert b"Traceback" not in seen
    assert not (tmp_path / "m.oa").exists()


NEW_PROCESS = """
import sys
from objadapt.cli import main
predicted = main(["predict", "m.oa", sys.argv[1], "--out", "out.csv"])
sys.exit(predicted or main(["evaluate", "m.oa", sys.argv[1], "--json"]))
"""


@pytest.mark.parametrize(
    ("name", "targets", "options"),
    [
        ("multilabel/emotions.arff", None, "--duels 3"),
        ("multitask/wq.arff", -14, "--targets -14"),
        ("multitask/school.csv", "score", "--targets score --task task"),
    ],
)
def test_a_new_process_equals_the_model_in_memory(
    run, data_dir, monkeypatch, name, targets, options
):
    path, saved, save = data_dir / name, [], oa.save
    monkeypatch.setattr(oa, "save", lambda model, file: save(saved.append(model) or model, file))
    run(f"fit {shlex.quote(str(path))} --out m.oa {options}")
    report = json.loads(subprocess.check_output([sys.executable, "-c", NEW_PROCESS, path]))
    data = oa.datasets.load(path, targets)
    frame, (model,) = pd.DataFrame(data.X, columns=data.feature_names), saved
    with open("out.csv") as file:
        written = np.array(list(csv.reader(file))[1:], float)
    methods = [model.predict] + ([] if targets else [model.decision_function, model.predict_proba])
    expected = [method(frame) for method in methods]
    assert_array_equal(written, np.column_stack(expected))
    if targets:
        assert report["measures"]["r2"] == pytest.approx(r2_score(data.Y, expected[0]))
    else:
        assert report["measures"]["ranking_loss"] == oa.metrics.ranking_loss(data.Y, expected[1])


def test_redirected_output_is_utf8(run):
    FRAME.assign(Tier=np.where(FRAME.Upsell, "Łódź", "東京")).to_csv("crm.csv", index=False)
    fit(run, "Tier")
    words = [sys.executable, "-m", "objadapt", "predict", "m.oa", "crm.csv"]
    written = subprocess.check_output(words, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert set(table(written.decode()).Tier) == {"Łódź", "東京"}


def test_a_tilde_is_the_home_folder(run, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    run("fit ~/crm.csv --targets Spend --out=~/m.oa")
    run("predict ~/m.oa ~/crm.csv --out=~/out.csv")
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(FRAME)
    assert "would overwrite" in run("fit ~/crm.csv --targets Spend --out crm.csv", 2).err
