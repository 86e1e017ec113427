import gzip

import numpy as np
import pytest

import objadapt as oa
from objadapt.adaptation.study import import_log
from objadapt.cli import main

BOX = oa.Box({"kl": (1e-3, 10), "n": oa.Integer(1, 8), "norm": oa.Choice(["bn", None])}, ["kl"])
RUNS = "name,kl,n,norm,loss\n007,0.5,2,bn,1.25\nZoë,0,3,None,\nNA,2.5,8,bn,0.5\n"
ANSWERS = "a,b,winner,rater\n007,Zoë,007,Ann\nZoë,NA,NA,Bo\nNA,007,tie,\n"
EXPECTED = [("007", "Zoë", "a", "Ann"), ("Zoë", "NA", "b", "Bo"), ("NA", "007", "tie", None)]


@pytest.fixture
def tuner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return oa.Tuner(BOX, path="s.db", random_state=0)


def load(tuner, runs=RUNS, answers=ANSWERS, save=str.encode):
    for name, text in (("runs.csv", runs), ("answers.csv", answers)):
        tuner.path.with_name(name).write_bytes(save(text))
    return import_log(tuner, "runs.csv", "answers.csv")


def said(tuner):
    return [(r["name_a"], r["name_b"], r["answer"], r["rater"]) for r in tuner.history]


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace(",", ";").replace(".", ",").encode("cp1252"),
        lambda text: (text.replace(",", ", ") + "\n\n").encode(),
        lambda text: text.replace("name,kl", "Name,KL").replace("winner", "Winner").encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_log_as_people_save_it(tuner, save):
    assert load(tuner, save=save) == (3, 2, 3, 0)
    assert [(arm.name, *arm.params.values()) for arm in tuner.arms[1:]] == [
        ("007", 0.5, 2, "bn"),
        ("Zoë", 0, 3, None),
        ("NA", 2.5, 8, "bn"),
    ]
    assert tuner.measures == {1: {"loss": 1.25}, 3: {"loss": 0.5}}
    assert said(tuner) == EXPECTED


def test_a_log_that_has_grown_adds_only_its_new_rows(tuner):
    load(tuner)
    before = tuner.path.read_bytes()
    assert load(tuner) == (0, 0, 0, 3)
    assert tuner.path.read_bytes() == before
    assert load(tuner, answers=ANSWERS + "007,Zoë,a,Ann\n") == (0, 0, 1, 3)


def test_winners_first_or_last_give_the_same_new_runs(tuner):
    other = oa.Tuner(BOX, path="t.db", random_state=0)
    load(tuner, answers="winner,loser\n007,Zoë\nNA,007\n")
    load(other, answers="a,b,winner\nZoë,007,b\n007,NA,b\n")
    ours, theirs = ([t.ask(new=True).a.weights for _ in range(4)] for t in (tuner, other))
    assert np.allclose(ours, theirs)
    assert len({tuple(arm.weights) for arm in tuner.arms}) == len(tuner.arms)


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_what_export_writes_comes_back(tuner, suffix):
    load(tuner)
    tuner.report(tuner.add([1, 1, 1], name="=1+1"), {"kl": 3, "@x": 4})
    for answer, left in (("a", "b"), ("skip", "a"), ("b", None)):
        tuner.tell(tuner.ask(), answer, "-Cy", left=left)
    tuner.fail(2)
    for name, flags in (("r", ["--runs"]), ("a", [])):
        assert main(["study", "export", "s.db", "--out", f"{name}.{suffix}", *flags]) == 0
    copy = oa.Tuner(BOX)
    import_log(copy, f"r.{suffix}", f"a.{suffix}")
    for name in ("arms", "history", "reports", "failed_arms"):
        assert getattr(copy, name) == getattr(tuner, name)
    assert not any(import_log(tuner, f"r.{suffix}", f"a.{suffix}")[:3])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"answers": ANSWERS + "007,r9,a,Ann\n"}, "answers.csv, line 5: the run 'r9' is unknown"),
        ({"answers": ANSWERS + "007,NA,maybe,\n"}, "line 5: 'maybe'"),
        ({"answers": ANSWERS + "NA,NA,a,\n"}, "line 5: .* against itself"),
        ({"answers": "p,q,r\n007,NA,NA\n"}, "name them a, b, winner"),
        ({"runs": RUNS + "NA,1,1,bn,1\n"}, "runs.csv, line 5: .*'NA' .* other weights"),
        ({"runs": RUNS + "r4,,1,bn,1\n"}, "line 5: .*'kl' is blank"),
        ({"runs": RUNS + "r4,1,1.5,bn,1\n"}, "line 5: .* whole number"),
        ({"runs": RUNS + "r4,1,1,ln,1\n"}, "line 5: 'ln'"),
        ({"runs": RUNS.replace(",kl", ",beta")}, "'kl'"),
    ],
)
def test_a_fault_is_placed_and_nothing_is_added(tuner, files, message):
    before = tuner.path.read_bytes()
    with pytest.raises(ValueError, match=message):
        load(tuner, **files)
    assert (tuner.path.read_bytes(), len(tuner.arms)) == (before, 1)


def test_a_report_that_lacks_a_limited_measure_is_placed(tuner):
    limited = oa.Tuner(BOX, limits={"t2": (0, 1)}, path="t.db")
    with pytest.raises(ValueError, match="line 2: the report lacks the limited measure 't2'"):
        load(limited)
