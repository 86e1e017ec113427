import csv
import io
import json
from pathlib import Path

import pytest

import objadapt as oa
from objadapt.cli import main

RANGES = ["--weight", "style=0.01:100:log", "--weight", "tv=-1:1"]


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(action, *arguments, typed="", code=0):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        assert main(["study", action, "s.db", *map(str, arguments)]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out) if "--json" in arguments else out

    run("new", *RANGES, "--seed", 0)
    return run


def answers():
    return [(record["duel"], record["answer"]) for record in oa.Tuner.open("s.db").history]


def make_files(*arms):
    for arm in arms:
        Path(f"run{arm}.png").touch()


def test_the_command_suggests_what_python_does(study):
    tuner = oa.Tuner(oa.Box({"style": (0.01, 100), "tv": (-1, 1)}, log=["style"]), random_state=0)
    for answer in ("a", "b", "tie", "a"):
        duel, printed = tuner.ask(), study("ask", "--json")
        assert printed["a"] == {
            "id": duel.a.id,
            "weights": [*duel.a.weights],
            "params": duel.a.params,
        }
        tuner.tell(duel, answer, "Ann")
        assert study("tell", printed["id"], answer, "--rater", "Ann", "--json")["answer"] == answer
    assert study("best", "--json")["params"] == tuner.best().params
    assert study("export", "--json") == tuner.history


def test_every_action_in_json(study):
    assert study("new", *RANGES, "--json")["params"] == pytest.approx({"style": 1, "tv": 0})
    assert study("add", "tv=-0.5", "style=3", "--json")["weights"] == [3, -0.5]
    assert study("ask", "--json")["a"]["id"] == 1
    assert study("ask", "--new", "--json")["id"] == 2
    assert study("ask", "--pair", 2, 1, "--json")["b"]["id"] == 1
    study("tell", 1, "a")
    study("tell", 3, "b")
    assert study("fail", 2, "--json") == {"arm": 2, "closed_duels": [2]}
    assert study("undo", "--json")["open"] is False
    listed = study("list", "--json")
    assert [(arm["status"], arm["won"], arm["lost"]) for arm in listed["arms"]] == [
        (None, 0, 1),
        ("best", 1, 0),
        ("failed", 0, 0),
    ]
    assert (listed["open_duels"], listed["n_answers"]) == ([], 1)
    assert study("undo", 1, "--json")["open"] is True
    assert study("rate", "--json", typed="b\n")["best"]["id"] == 0


def test_every_action_in_text(study):
    assert study("add", "style=3", "tv=0.25").startswith("added arm 1")
    assert " ".join(study("ask").split()) == "duel 1 weight a: arm 1 b: arm 0 style 3 1 tv 0.25 0"
    assert "open: duel 1, arm 1 against arm 0" in study("list")
    assert study("tell", 1, "a") == "duel 1: a\n"
    assert study("best").startswith("the best so far is arm 1")
    assert study("undo") == "duel 1 is open again\n"
    assert study("fail", 1) == "arm 1 has failed; duel 1 is closed\n"


def test_start_and_sampler(study):
    Path("s.db").unlink()
    study("new", "--weight", "a=b=0:1", "c=1:2", "--start", "a=b=0", "c=2", "--sampler", "dl2m")
    tuner = oa.Tuner(oa.Box({"a=b": (0, 1), "c": (1, 2)}), sampler="dl2m", path="s.db")
    assert tuner.best().params == {"a=b": 0, "c": 2}


def test_export_keeps_digits_and_text(study):
    assert study("export") == "duel,a,b,answer,rater,a_style,a_tv,b_style,b_tv\n"
    duel = study("ask", "--json")
    study("tell", 1, "a", "--rater", "=1+1")
    study("export", "--out", "out.csv")
    [row] = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert row["rater"] == "'=1+1"
    assert float(row["a_tv"]) == duel["a"]["params"]["tv"]
    study("export", "--out", "out.json")
    assert json.loads(Path("out.json").read_text()) == oa.Tuner.open("s.db").history


def test_rate_takes_every_reply(study):
    out = study("rate", typed="undo\nA\nwhat\n\n b \nu\ntie\ns\nq\na\n")
    assert answers() == [(1, "a"), (2, "tie"), (3, "skip")]
    assert "took back the answer to duel 2" in out
    assert "answers given: 3" in out


def test_rate_undoes_only_the_raters_own_answers(study):
    study("rate", "--rater", "Ann", typed="a\n")
    study("rate", "--rater", "Bo", typed="b\n")
    study("rate", "--rater", "Ann", typed="undo\nundo\n")
    assert answers() == [(2, "b")]


def test_rate_leaves_out_duels_without_files_and_opens_none(study):
    for _ in range(3):
        study("ask", "--new")
    make_files(0, 2)
    out = study("rate", "--show", "run{id}.png", typed="b\n" * 3)
    assert answers() == [(2, "b")]
    assert "a: run2.png\nb: run0.png" in out
    assert "duel 3 waits for run3.png" in out
    assert [duel.id for duel in oa.Tuner.open("s.db").open_duels] == [1, 3]


def test_rate_opens_the_duels_of_runs_that_exist(study):
    study("add", "style=3", "tv=0")
    study("add", "style=9", "tv=0")
    make_files(0, 1, 2)
    assert "no duel is ready" in study("rate", "--show", "run{id}.png", typed="a\n" * 5)
    assert answers() == [(1, "a"), (2, "a")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "--weight", "x=0:1"], "has the domain"),
        (["new", "--weight", "x=1:0"], "reversed"),
        (["new", "--weight", "x=0:1:log"], "touches 0"),
        (["new", "--weight", "x=0:nan"], "NaN"),
        (["new", "--weight", "x=0:1:lin"], "NAME=LOW:HIGH"),
        (["new", "--weight", "0:1"], "NAME=LOW:HIGH"),
        (["new", "--weight", "x=0:1", "x=0:2"], "twice"),
        (["add", "style=1"], "give exactly"),
        (["add", "style=1", "tv=much"], "NAME=VALUE"),
        (["tell", 7, "a"], "duel 7 is unknown"),
        (["tell", 1, "yes"], "invalid choice"),
        (["ask", "--pair", 0, 5], "arm 5 is unknown"),
        (["fail", 10**30], "unknown"),
        (["undo"], "no answer"),
        (["rate", "--show", "run.png"], "{id}"),
        (["rate", "--show", "{id}{other}"], "{id}"),
        (["rate", "--show", "{id"], "{id}"),
        (["export", "--out", "./s.db"], "the study itself"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(study, arguments, message):
    before = Path("s.db").read_bytes()
    [line] = study(*arguments, code=2).splitlines()
    assert message in line
    assert Path("s.db").read_bytes() == before


def test_a_missing_study_is_not_created(study):
    Path("s.db").unlink()
    assert "no study at" in study("ask", code=2)
    assert not Path("s.db").exists()


def test_a_study_of_numbers_with_every_kind_of_weight(study):
    Path("s.db").unlink()
    ranges = ["kl=0.01:1:log", "n=1:64:log:int", "norm=batch,None,007,true,2"]
    study("new", "--weight", *ranges, "--minimize", "--objective", "t1", "--limit", "t2=:0.5")
    assert oa.Tuner.open("s.db").domain.bounds["norm"].choices == ("batch", None, "007", True, 2)
    for i in range(5):
        arm = study("suggest", "--json")
        assert (arm["id"], type(arm["params"]["n"])) == (i, int)
        study("report", i, f"t1={-i}e-3", f"t2={i / 5}")
    assert study("best", "--json")["id"] in (1, 2)
    assert study("summary", "--json")["limits"]["t2"] > 0.5
    assert "at most 0.5" in study("summary")
    assert len(study("ranking", "--json")) == len(study("ranking").splitlines()) - 1 == 5
    assert study("list", "--json")["arms"][4]["measures"] == {"t1": -0.004, "t2": 0.8}
    assert study("report", 4, "t1=nan", "--json")["failed"]
    assert "lacks the limited measure 't2'" in study("report", 0, "t1=1", code=2)
    wider = study("widen", "n=1:128", "norm=2,true,007,None,batch,layer", "--json")
    assert wider["n"] == {"low": 1, "high": 128, "log": True, "int": True}
    assert "narrows" in study("widen", "kl=0.1:1", code=2)
    assert "'n'" in study("sampler", "dl2m", code=2)


def test_a_plain_number_needs_a_direction(study):
    assert "no direction" in study("report", 0, "-1e-3", code=2)
    study("new", *RANGES, "--maximize", "--answers-per-run", 2)
    study("add", "style=0", "tv=0", "--outside", "--name", "plain")
    assert study("report", "plain", "-1e-3", "--json")["measures"] == {"value": -0.001}
    study("sampler", "linear")
    assert study("best", "--json")["name"] == "plain"


def test_import_says_what_was_new(study):
    Path("r.csv").write_text("name,style,tv\np,1,0.5\nq,0,0\n")
    Path("a.csv").write_text("a,b,winner,rater\np,q,q,Ann\n")
    assert "runs: 2" in study("import", "r.csv", "a.csv")
    assert "nothing was added" in study("import", "r.csv", "a.csv")
    assert [row["name"] for row in study("ranking", "--json")] == ["q", "p"]
    assert [(row["rater"], row["answers"]) for row in study("raters", "--json")] == [("Ann", 1)]


def test_blind_rating_shows_no_weight_id_or_path(study):
    study("ask")
    make_files(0, 1)
    shown = study("rate", "--show", "run{id}.png", "--blind", typed="a\n")
    assert not any(word in shown for word in ("style", "arm", "run0", "run1"))
    [row] = oa.Tuner.open("s.db").history
    assert row["answer"] == row.get("left", "a")
    assert "give --show" in study("rate", "--blind", code=2)
