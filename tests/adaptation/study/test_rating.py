"""The rules of showing duels to people."""

import time

import pytest

import objadapt as oa
from objadapt.adaptation.study import Rating, RunFiles

BOX = oa.Box({"x": (0, 1)})


@pytest.fixture
def tuner():
    return oa.Tuner(BOX, sampler="random", random_state=0)


def everything(arm):
    return True


def test_the_new_arm_is_on_the_left_half_the_time_and_answers_follow_the_sides(tuner):
    rating, lefts = Rating(tuner), []
    for i in range(200):
        [showing] = rating.showings()
        lefts.append(showing.left.id > showing.right.id)
        rating.answer(showing.key, choice := ["left", "right"][i % 3 == 0])
        row = tuner.history[-1]
        assert row[row["answer"]] == getattr(showing, choice).id
        assert row[row.get("left", "a")] == showing.left.id
    assert 80 <= sum(lefts) <= 120
    assert 50 < sum(a != b for a, b in zip(lefts[1:], lefts, strict=False)) < 170


def test_raters_get_different_duels_until_a_loan_runs_out(tuner, monkeypatch):
    tuner.ask()
    ann, bo = (Rating(tuner, name, ready=everything, loan=10) for name in ("Ann", "Bo"))
    [hers] = ann.showings()
    assert (ann.showings(), bo.showings()) == ([hers], [])
    later = time.time() + 11
    monkeypatch.setattr(time, "time", lambda: later)
    [his] = bo.showings()
    assert his.duel == hers.duel
    assert bo.answer(his.key, "tie")
    assert ann.answer(hers.key, "tie")  # hers is a second opinion
    assert [(row["duel"], row["rater"]) for row in tuner.history] == [(1, "Bo"), (2, "Ann")]


def test_an_answer_counts_once_even_if_a_copy_comes_after_its_undo(tuner):
    rating = Rating(tuner, session="s")
    [showing] = rating.showings()
    assert rating.answer(showing.key, "left")
    assert not Rating(tuner, session="s").answer(showing.key, "right")
    again = rating.undo(showing.key)
    assert (again.left, again.right) == (showing.left, showing.right)
    assert rating.undo(showing.key) is None
    assert not rating.answer(showing.key, "left")
    assert (tuner.history, rating.showings()) == ([], [again])


def test_nobody_answers_or_undoes_for_another(tuner):
    ann, impostor = (Rating(tuner, "Ann", session=session) for session in "st")
    [showing] = ann.showings()
    with pytest.raises(ValueError, match="another rater"):
        impostor.answer(showing.key, "left")
    ann.answer(showing.key, "left")
    for key, message in ((showing.key, "another rater"), (None, "no answer"), ("x", "no duel")):
        with pytest.raises(ValueError, match=message):
            impostor.undo(key)
    assert len(tuner.history) == 1


def test_finished_runs_are_paired_while_others_train(tuner):
    for _ in range(4):
        tuner.tell(tuner.ask(), "b")
    training = tuner.ask()
    rating = Rating(tuner, session="s", ready=lambda arm: arm != training.a.id)
    assert rating.progress().training == 1
    while showings := rating.showings(2):
        assert tuner.open_duels == [training]
        rating.answer(showings[0].key, "left")
    pairs = [frozenset((row["a"], row["b"])) for row in tuner.history]
    assert len(set(pairs[:10])) == 10  # every pair meets before any meets again
    assert (len(pairs), len(tuner.arms)) == (14, 6)


def test_an_answer_about_a_run_that_has_failed_is_refused(tuner):
    rating = Rating(tuner)
    [showing] = rating.showings()
    tuner.fail(1)
    with pytest.raises(ValueError, match="has failed"):
        rating.answer(showing.key, "left")
    assert 1 not in {arm.id for each in rating.showings() for arm in (each.left, each.right)}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("{id}*.png", ["1.png", "1_a.png"]),
        ("*{id}.png", ["1.png"]),
        ("runs/{id:02d}/*.png", ["runs/01/2.png", "runs/01/10.png"]),
        ("runs/{id:02d}/**/*.txt", ["runs/01/deep/a.txt"]),
        ("[x]{id}.txt", ["[x]1.txt"]),
    ],
)
def test_a_pattern_gives_a_run_its_own_files(tmp_path, monkeypatch, pattern, expected):
    names = "1.png 10.png 21.png 1_a.png [x]1.txt runs/01/10.png runs/01/2.png runs/01/deep/a.txt"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    files = RunFiles(pattern)
    monkeypatch.chdir(tmp_path.parent)
    assert [path.replace("\\", "/") for path in files.of(1).values()] == expected


@pytest.mark.parametrize("pattern", ["runs/*.png", "{name}.png", "{id", "{id.real}", "{id}{0}"])
def test_a_pattern_needs_the_id(pattern):
    with pytest.raises(ValueError, match="must hold"):
        RunFiles(pattern)
