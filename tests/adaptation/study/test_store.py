import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

import objadapt as oa
from objadapt.adaptation.study import _store

BOX = oa.Box({"style": (0.01, 100), "tv": (0, 1)}, log=["style"])
NORM = oa.Choice(["batch", None])
SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / ("a study#%20.db" if os.name == "nt" else "a study?#%20.db")


@pytest.fixture
def study(path):
    tuner = oa.Tuner(BOX, sampler="random", path=path, random_state=0)
    for answer in "aba":
        tuner.tell(tuner.ask(), answer)
    return tuner


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def eventful_study(get):
    """Make every kind of call, each on the tuner that `get` returns, and return the results."""
    seen = [get().add([5, 0.5])]
    for i in range(20):
        seen.append(duel := get().ask(new=i % 3 == 0))
        if i % 7 == 3:
            get().fail(duel.a)
        elif i % 4:
            get().tell(duel, ["a", "b", "b", "tie", "a", "skip"][i % 6], rater=f"r{i % 2}")
        if i % 8 == 6:
            seen.append(get().undo(get().history[-2]["duel"]))
        if i == 10:
            seen.append(get().ask(pair=(get().add([0.1, 0.9]), get().best())))
    return [*seen, get().best(), get().history, get().open_duels]


@pytest.mark.parametrize(
    "sampler", ["gp", "dl2m", "linear", "random", oa.DL2M(BOX, exploration="theorem", lam=2)]
)
def test_reopening_before_every_call_changes_no_bit(path, sampler):
    never_closed = oa.Tuner(BOX, sampler=sampler, random_state=3)
    expected = eventful_study(lambda: never_closed)
    same_call = eventful_study(lambda: oa.Tuner(BOX, sampler=sampler, random_state=3, path=path))
    assert same_call == expected
    assert oa.Tuner.open(path).ask(new=True) == never_closed.ask(new=True)
    assert list(path.parent.iterdir()) == [path]


def test_a_drawn_seed_is_stored(path, tmp_path):
    oa.Tuner(BOX, path=path)
    twin = shutil.copy(path, tmp_path / "twin.db")
    assert oa.Tuner(BOX, path=path).ask() == oa.Tuner.open(twin).ask()


def test_a_study_saved_in_format_1_opens(path):
    tuner = oa.Tuner.open(shutil.copy(SAVED / "study-1.db", path))
    assert tuner.domain == BOX
    assert [(r["duel"], r["a"], r["b"], r["answer"], r["rater"]) for r in tuner.history] == [
        (1, 1, 0, "a", "Zoë"),
        (3, 2, 1, "skip", None),
    ]
    assert [arm.weights.tolist() for arm in tuner.arms] == [[1, 0.5], [10, 0.1], [0.1, 1], [50, 0]]
    assert [duel.id for duel in tuner.open_duels] == [2]
    assert [arm.id for arm in tuner.failed_arms] == [3]
    assert tuner.best().id == 1
    assert path.read_bytes() == (SAVED / "study-1.db").read_bytes()  # reading migrates nothing
    assert BOX.contains(tuner.ask(new=True).a.weights)
    assert sql(path, "PRAGMA user_version") == [(2,)]
    assert oa.Tuner.open(path).history == tuner.history


@pytest.mark.parametrize("name", ["study-2.db", "tuner-2.oa"])
def test_a_study_saved_in_format_2_opens(path, name):
    tuner = (oa.Tuner.open if name.endswith("db") else oa.load)(shutil.copy(SAVED / name, path))
    assert tuner.domain.bounds == {"kl": (0.1, 100), "n": oa.Integer(1, 4), "norm": NORM}
    assert (tuner.direction, tuner.objective, tuner.answers_per_run) == ("minimize", "t1", 2)
    assert tuner.limits == {"t2": (None, 0.5)}
    assert [(arm.name, *arm.params.values()) for arm in tuner.arms] == [
        (None, 1, 2, "batch"),
        ("plain", 0, 1, None),
        (None, 50, 4, None),
    ]
    assert tuner.measures == {0: {"t1": 2, "t2": 0.25}, 1: {"t1": 1, "t2": 0.75}}
    assert [(r["a"], r["b"], r["answer"], r["rater"]) for r in tuner.history] == [
        (2, 0, "tie", "Zoë")
    ]
    assert "sampler='random'" in repr(tuner)
    assert tuner.domain.contains(tuner.suggest().weights)


def test_tuners_on_one_file_see_each_other(study, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    others = [oa.Tuner.open(path.name), pickle.loads(pickle.dumps(study))]
    monkeypatch.chdir(path.parent.parent)
    for other in others:
        duel = study.ask()
        other.tell(duel, "tie")
        with pytest.raises(ValueError, match="already answered"):
            study.tell(duel, "a")
    assert len(study.history) == 5


def test_text_stays_text(path):
    texts = ["'); DROP TABLE events; --", "007", "1e3", "a\0b", "\udc80", "名前"]
    tuner = oa.Tuner(oa.Simplex(texts), sampler="random", path=path)
    for text in texts:
        tuner.tell(tuner.ask(), "a", text)
    reopened = oa.Tuner.open(path)
    assert [record["rater"] for record in reopened.history] == list(reopened.domain.names) == texts


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"domain": oa.Box({"style": (0.01, 100), "tv": (0, 1)})}, "has the domain"),
        ({"sampler": "dl2m"}, "has the sampler 'random'"),
        ({"start": [1, 1]}, "has the start"),
    ],
)
def test_reopening_as_another_study_is_refused(study, path, changed, message):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        oa.Tuner(**{"domain": BOX, "sampler": "random", "path": path} | changed)
    assert path.read_bytes() == before


def test_sampler_settings_are_compared_with_the_defaults_filled_in(path):
    oa.Tuner(BOX, sampler="dl2m", path=path)
    oa.Tuner(BOX, sampler=oa.DL2M(BOX), path=path)
    with pytest.raises(ValueError, match="sampler settings"):
        oa.Tuner(BOX, sampler=oa.DL2M(BOX, c=0.2), path=path)


def test_the_stored_seed_outranks_another(study, path):
    with pytest.warns(UserWarning, match="another random_state"):
        reopened = oa.Tuner(BOX, sampler="random", path=path, random_state=1)
    in_memory = oa.Tuner(BOX, sampler="random", random_state=0)
    for answer in "aba":
        in_memory.tell(in_memory.ask(), answer)
    assert reopened.ask() == in_memory.ask()


def test_a_users_sampler_must_be_given_again(path):
    class Mine(oa.RandomChallenger):
        pass

    duel = oa.Tuner(BOX, sampler=Mine(BOX), path=path).ask()
    assert oa.Tuner(BOX, sampler=Mine(BOX), path=path).ask() == duel
    with pytest.raises(ValueError, match="an instance of it"):
        oa.Tuner.open(path)


def edit(statement):
    return lambda path: sql(path, statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (edit("PRAGMA user_version = 3"), "newer format 3"),
        (edit("PRAGMA application_id = 0"), "not an objadapt study"),
        (lambda path: path.write_text("style,tv\n" * 50), "not an objadapt study"),
        (lambda path: path.write_text("\n"), "not an objadapt study"),
        (lambda path: path.write_bytes(path.read_bytes()[:4096]), "damaged"),
        (edit("DROP TABLE events"), "damaged"),
        (edit("DELETE FROM events"), "events are missing"),
        (edit("DELETE FROM events WHERE id = 4"), "events are missing"),
        (edit("UPDATE events SET data = '{' WHERE id = 4"), "not JSON"),
        (edit("UPDATE events SET data = CAST(x'ff' AS TEXT) WHERE id = 4"), "damaged"),
        (edit("UPDATE events SET data = '[]' WHERE id = 1"), "malformed"),
        (edit("UPDATE events SET kind = 'win' WHERE id = 4"), "malformed"),
        (edit("""UPDATE events SET data = '{"arm": 1, "weights": [1]}' WHERE id = 2"""), "damaged"),
        (edit("""UPDATE events SET data = '{"duel": 1, "a": 7, "b": 0}' WHERE id = 3"""), "arm 7"),
    ],
)
def test_a_file_that_is_no_sound_study_is_refused_and_unchanged(study, path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        oa.Tuner.open(path)
    with pytest.raises(ValueError, match=message):
        oa.Tuner(BOX, sampler="random", path=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_missing_and_empty_files(path):
    with pytest.raises(FileNotFoundError, match="no study at"):
        oa.Tuner.open(path)
    with pytest.raises(FileNotFoundError, match="folder"):
        oa.Tuner(BOX, path=path / "deeper.db")
    with pytest.raises(ValueError, match="not an objadapt study"):
        oa.Tuner(BOX, path=path.parent)
    assert not path.exists()
    path.touch()
    with pytest.raises(ValueError, match="not an objadapt study"):
        oa.Tuner.open(path)
    assert oa.Tuner(BOX, path=path).ask() == oa.Tuner.open(path).ask()


def test_a_file_that_is_swapped_under_a_tuner_is_noticed(study, path):
    backup = path.read_bytes()
    study.ask()
    path.write_bytes(backup)
    oa.Tuner.open(path).add([1, 1])
    oa.Tuner.open(path).add([1, 0])
    with pytest.raises(ValueError, match="replaced"):
        study.tell(4, "a")
    path.unlink()
    with pytest.raises(FileNotFoundError):
        study.ask()


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN"])
def test_an_answer_that_cannot_be_committed_does_not_count(study, path, monkeypatch, lock):
    monkeypatch.setattr(_store, "PATIENCE", 0.01)
    duel = study.ask()
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute(lock)
        other.execute("SELECT * FROM events").fetchall()  # a reader holds up only the commit
        with pytest.raises(TimeoutError, match="locked"):
            study.tell(duel, "a")
    assert study.open_duels == [duel]
    study.tell(duel, "b")


@pytest.mark.parametrize("on_disk", [False, True])
def test_threads_share_a_tuner(path, on_disk):
    tuner = oa.Tuner(BOX, sampler="dl2m", path=path if on_disk else None)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: tuner.tell(tuner.ask(new=True), "a", str(i)), range(40)))
    assert sorted(int(record["rater"]) for record in tuner.history) == list(range(40))


def test_two_processes_create_one_study_and_store_200_answers(path):
    script = """
import sys, objadapt as oa
Tuner, domain = oa.Tuner, oa.Simplex(3)
print(flush=True)
sys.stdin.read()
tuner = Tuner(domain, sampler="dl2m", path=sys.argv[1])
for i in range(100):
    tuner.tell(tuner.ask(new=True), "ab"[i % 2], f"{sys.argv[2]}{i}")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", script, path]
    with (
        subprocess.Popen([*command, "p"], **pipes) as p,
        subprocess.Popen([*command, "q"], **pipes) as q,
    ):
        p.stdout.readline(), q.stdout.readline()  # both are ready: let them go at once
        p.stdin.close(), q.stdin.close()
    assert (p.returncode, q.returncode) == (0, 0)
    history = oa.Tuner.open(path).history
    assert sorted(r["rater"] for r in history) == sorted(
        f"{w}{i}" for w in "pq" for i in range(100)
    )
    assert sorted(r["duel"] for r in history) == list(range(1, 201))


# The writers are forks of one fresh process, which saves importing NumPy 50 times. Every other one
# gets a new study of format 1, and is killed around its first write, which migrates the file.
KILLER = """
import os, random, shutil, signal, sys, time, objadapt as oa
path, old, moments = sys.argv[1], sys.argv[2], random.Random(0)
tuner = oa.Tuner(oa.Simplex(3), direction="minimize", sampler="dl2m", path=path)
duel, began = tuner.ask(), time.perf_counter()
tuner.tell(duel, "a")
span = min(3 * (time.perf_counter() - began), 0.05)  # covers a few calls
n_acknowledged, in_old = 0, oa.Tuner.open(shutil.copy(old, path + "old")).history
for turn in range(50):
    file = shutil.copy(old, f"{path}{turn}") if turn % 2 else path
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        tuner = oa.Tuner.open(file)
        os.write(writer, b"\\n")
        while True:
            tuner.tell(duel := tuner.ask(), "a")
            os.write(writer, b"duel %d\\n" % duel.id)
            tuner.report(duel.a, {"value": duel.id})
            os.write(writer, b"number %d\\n" % duel.id)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        lines = [pipe.readline() for _ in range(1 if turn % 2 else 3)]
        time.sleep(moments.uniform(0, span))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        acknowledged = {line.strip() for line in [*lines[1:], *pipe]}
    tuner = oa.Tuner.open(file)
    stored = {f"duel {record['duel']}" for record in tuner.history}
    stored |= {f"number {report['measures']['value']:.0f}" for report in tuner.reports}
    assert acknowledged <= stored
    if turn % 2:
        assert all(was.items() <= now.items() for was, now in zip(in_old, tuner.history))
        assert len(tuner.history) >= len(in_old)
    n_acknowledged += len(acknowledged)
print(n_acknowledged)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_a_killed_writer_loses_no_acknowledged_answer_or_number(path):
    command = [sys.executable, "-c", KILLER, path, SAVED / "study-1.db"]
    assert int(subprocess.check_output(command)) >= 50
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    duel = oa.Tuner(BOX, path="~/study.db").ask()
    assert oa.Tuner.open(tmp_path / "study.db").open_duels == [duel]
    assert oa.Tuner.open("~/study.db").path == tmp_path / "study.db"


def test_a_commit_reaches_the_disk_itself(study):
    with _store.Store(study.path).transaction(write=True) as transaction:
        assert transaction.run("PRAGMA fullfsync") == [(1,)]
        assert transaction.run("PRAGMA synchronous") == [(3,)]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a b.db", "file:////server/share/a%20b.db"),
        (r"C:\runs\a#.db", "file:///C:/runs/a%23.db"),
    ],
)
def test_a_windows_path_gives_a_uri_without_a_host(path, uri):
    assert _store._uri(PureWindowsPath(path)) == uri
