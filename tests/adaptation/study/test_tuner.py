import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import objadapt as oa
from objadapt.adaptation.study._log import Ledger
from objadapt.bandits import HistorySampler

BOX = oa.Box({"style": (0.01, 100), "tv": (0, 1)}, log=["style"])
SAMPLERS = {
    "gp": oa.PreferenceGP,
    "dl2m": oa.DL2M,
    "linear": oa.LinearThompson,
    "random": oa.RandomChallenger,
}


def play(tuner, n):
    for _ in range(n):
        duel = tuner.ask()
        a, b = (abs(tuner.domain.to_unit(arm.weights) - 0.8).sum() for arm in (duel.a, duel.b))
        tuner.tell(duel, "a" if a < b else "b")
    return tuner


def snapshot(tuner):
    return tuner.arms, tuner.open_duels, tuner.failed_arms, tuner.history


class Corners(HistorySampler):
    """Suggests the two ends of a box in turn, and notes what it is told to avoid."""

    avoided = None

    def values(self, arms):
        return np.zeros(len(arms))

    def challenger(self, rng, opponent, *, pending=(), failed=()):
        Corners.avoided = ([w.tolist() for w in pending], [w.tolist() for w in failed])
        return self.domain.high if len(self.duels) % 2 else self.domain.low


def test_the_first_duel_sets_a_challenger_against_the_start():
    tuner = oa.Tuner(BOX, start={"tv": 0.25, "style": 2})
    assert tuner.best().params == {"style": 2.0, "tv": 0.25}
    duel = tuner.ask()
    assert (duel.id, duel.a.id, duel.b) == (1, 1, tuner.best())
    assert tuner.ask() == duel
    assert tuner.open_duels == [duel]


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize(
    "domain", [BOX, oa.Sphere(3), oa.PositiveSphere(3), oa.Simplex(3), oa.ShiftedBall(1)]
)
def test_best_and_opponent_are_those_of_a_sampler_told_the_same(name, domain):
    tuner, sampler = oa.Tuner(domain, sampler=name, random_state=0), SAMPLERS[name](domain)
    for i in range(8):
        duel = tuner.ask()
        assert len(tuner.arms) <= i + 2
        if i and sampler.meets_previous:
            assert duel.b.id == tuner.history[-1]["a"]
        else:
            assert duel.b == tuner.best()
        answer = play(tuner, 1).history[-1]["answer"]
        sampler.tell(duel.a.weights, duel.b.weights, 1 if answer == "a" else -1)
        values = sampler.values([arm.weights for arm in tuner.arms])
        assert tuner.best().id == values.argmax()


@pytest.mark.parametrize("name", SAMPLERS)
def test_an_undone_answer_leaves_no_trace(name):
    straight, corrected = (play(oa.Tuner(BOX, sampler=name, random_state=1), 4) for _ in range(2))
    duel = corrected.ask()
    corrected.tell(duel, "tie")
    corrected.best()
    assert corrected.undo() == duel
    assert snapshot(play(corrected, 3)) == snapshot(play(straight, 3))


@pytest.mark.parametrize("name", SAMPLERS)
def test_open_duels_have_different_challengers(name):
    tuner = play(oa.Tuner(BOX, sampler=name, random_state=0), 6)
    duels = [tuner.ask(new=True) for _ in range(4)]
    assert len({tuple(duel.a.weights) for duel in duels}) == 4
    tuner.tell(duels[0], "a")
    tuner.tell(duels[2].id, "b")
    assert tuner.ask() == duels[1]


def test_added_arms_come_before_new_ones():
    tuner = oa.Tuner(BOX)
    mine = [tuner.add([1, 0.1]), tuner.add({"style": 3, "tv": 1})]
    assert [tuner.ask(new=True).a for _ in mine] == mine
    assert tuner.ask(new=True).a.id == 3


def test_a_second_opinion_is_a_duel_of_its_own():
    tuner = oa.Tuner(BOX)
    first = tuner.ask()
    tuner.tell(first, "a", rater="Ann")
    tuner.tell(tuner.ask(pair=(first.b, first.a.id)), "tie", "Bo")
    frame = pd.DataFrame(tuner.history)
    assert frame[["duel", "a", "b", "answer", "rater"]].to_numpy().tolist() == [
        [1, 1, 0, "a", "Ann"],
        [2, 0, 1, "tie", "Bo"],
    ]
    assert frame.a_style[0] == frame.b_style[1] == first.a.params["style"]


def test_a_skip_teaches_nothing():
    tuner = oa.Tuner(BOX)
    tuner.tell(tuner.ask(), "skip")
    assert tuner.best().id == 0
    assert tuner.history[0]["answer"] == "skip"
    assert tuner.ask().a.id == 2


def test_the_sampler_hears_of_open_skipped_and_failed_arms():
    tuner = oa.Tuner(BOX, sampler=Corners(BOX))
    skipped, waiting, broken = (tuner.add([style, 0]) for style in (1, 2, 3))
    tuner.fail(broken)
    tuner.tell(tuner.ask(pair=(skipped, 0)), "skip")
    tuner.ask(pair=(waiting, 0))
    tuner.ask(new=True)
    assert Corners.avoided == ([[2, 0], [1, 0]], [[3, 0]])


def test_weights_that_are_suggested_again_need_no_new_run():
    assert len(play(oa.Tuner(BOX, sampler=Corners(BOX)), 6).arms) == 3


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_study_goes_on_when_every_arm_has_failed(name):
    tuner = oa.Tuner(BOX, sampler=name, random_state=0)
    first = tuner.ask()
    tuner.fail(first.b)
    assert tuner.open_duels == []
    assert tuner.best() == tuner.ask().b == first.a
    for arm in tuner.arms:
        tuner.fail(arm)
    with pytest.raises(ValueError, match="every arm has failed"):
        tuner.best()
    assert play(tuner, 1).best().id in (3, 4)


def test_arms_cannot_be_changed_from_outside():
    tuner = oa.Tuner(BOX)
    start = tuner.best()
    start.weights[:] = 0
    start.params.clear()
    tuner.arms.clear()
    np.testing.assert_array_equal(tuner.best().weights, BOX.center)


def test_a_sampler_instance_gives_its_settings_start_and_seed():
    def study(**settings):
        sampler = oa.DL2M(BOX, start=[1, 0.1], **settings)
        tuner = play(oa.Tuner(BOX, sampler=sampler), 5)
        assert sampler.n_answers == 0
        return tuner.arms

    assert study(random_state=0)[0].weights.tolist() == [1, 0.1]
    assert study(random_state=0) == study(random_state=0)
    assert study(random_state=0) != study(random_state=1)
    assert study(random_state=0) != study(random_state=0, c=1.0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
@pytest.mark.parametrize("sampler", [*SAMPLERS, oa.DL2M(BOX, c=0.5)])
def test_a_copy_goes_on_alike_and_apart(duplicate, sampler):
    tuner = play(oa.Tuner(BOX, sampler=sampler), 3)
    twin = play(duplicate(tuner), 2)
    assert len(tuner.history) == 3
    assert snapshot(play(tuner, 2)) == snapshot(twin)


def test_ctrl_c_in_the_middle_of_an_update_does_no_harm(monkeypatch):
    def interrupted(self, data):
        self.open.pop(data["duel"])
        raise KeyboardInterrupt

    tuner = play(oa.Tuner(BOX, random_state=0), 2)
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "_on_answer", interrupted)
        with pytest.raises(KeyboardInterrupt):
            play(tuner, 1)
    assert snapshot(play(tuner, 2)) == snapshot(play(oa.Tuner(BOX, random_state=0), 5))


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.tell(9, "a"), ValueError, "duel 9 is unknown"),
        (lambda t: t.tell(1, "b"), ValueError, "already answered"),
        (lambda t: t.tell(2, "a"), ValueError, "arm 2 failed"),
        (lambda t: t.tell(3, "yes"), ValueError, "answer must be one of"),
        (lambda t: t.tell(3, True), TypeError, "answer must be one of"),
        (lambda t: t.tell(3, "a", rater=7), TypeError, "rater"),
        (lambda t: t.tell(True, "a"), TypeError, "duel must be"),
        (lambda t: t.tell(t.best(), "a"), TypeError, "duel must be"),
        (lambda t: t.undo(oa.Tuner(BOX).ask()), ValueError, "another study"),
        (lambda t: t.undo(3), ValueError, "no answer to undo"),
        (lambda t: t.fail(-1), ValueError, "arm -1 is unknown"),
        (lambda t: t.add([np.nan, 0]), ValueError, "NaN"),
        (lambda t: t.add([1, 2]), ValueError, "outside"),
        (lambda t: t.add({"style": 1}), ValueError, "names"),
        (lambda t: t.ask(pair=(0, 0)), ValueError, "twice"),
        (lambda t: t.ask(pair=(0, 2)), ValueError, "has failed"),
        (lambda t: t.ask(pair=(0, 1, 3)), TypeError, "two arms"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, on_disk, call, error, message):
    tuner = play(oa.Tuner(BOX, sampler="random", path=tmp_path / "s.db" if on_disk else None), 1)
    tuner.fail(tuner.ask().a)
    tuner.ask()
    before = snapshot(tuner)
    with pytest.raises(error, match=message):
        call(tuner)
    assert snapshot(tuner) == before


def test_bad_settings_make_no_file(tmp_path):
    used = oa.RandomChallenger(BOX)
    used.tell(*used.ask(), 1)
    for settings, error, message in [
        ({"domain": [(0, 1)]}, TypeError, "domain must be"),
        ({"sampler": "GP"}, ValueError, "sampler must be one of"),
        ({"sampler": oa.DL2M}, TypeError, "instance"),
        ({"sampler": used}, ValueError, "already been told"),
        ({"sampler": oa.DL2M(oa.Sphere(2))}, ValueError, "was made for"),
        ({"start": [0, 0]}, ValueError, "start"),
        ({"random_state": "x"}, TypeError, "random_state"),
        ({"path": 3}, TypeError, "path"),
    ]:
        with pytest.raises(error, match=message):
            oa.Tuner(**{"domain": BOX, "path": tmp_path / "s.db"} | settings)
    assert list(tmp_path.iterdir()) == []


def test_scikit_learn_is_not_imported(tmp_path):
    script = """
import sys, objadapt as oa
from objadapt.cli import main
oa.tune(sum, lambda a, b: a > b, oa.Simplex(3), n_duels=2, path=sys.argv[1])
assert main(["study", "ask", sys.argv[1]]) == 0
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "s.db"], check=True)
