"""A study that changes its mind."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import objadapt as oa

BOX = oa.Box({"kl": (1e-3, 10), "tv": (1e-3, 10)}, log=True)
MIXED = {"x": (0, 1), "n": oa.Integer(1, 3), "kind": oa.Choice(["p", "q"])}


def larger(path, high, n_duels):
    domain = oa.Box({"style": (0, high)})
    return oa.tune(
        lambda w: w[0], lambda a, b: a > b, domain, n_duels=n_duels, path=path, random_state=0
    )


def test_a_range_can_be_widened(tmp_path):
    tuner = larger(tmp_path / "s.db", 1, 6).tuner
    history = tuner.history
    tuner.widen(oa.Box({"style": (0, 5)}))
    assert oa.Tuner.open(tuner.path).history == history
    assert larger(tuner.path, 5, 18).params["style"] > 3
    with pytest.warns(UserWarning, match="now has the domain"):
        assert larger(tuner.path, 1, 18).params["style"] > 3


def test_arms_keep_their_params_when_names_and_choices_move():
    tuner = oa.Tuner(oa.Box(MIXED), random_state=0)
    for answer in "abab":
        tuner.tell(tuner.ask(), answer)
    arms, waiting = [arm.params for arm in tuner.arms], tuner.ask()
    tuner.widen(oa.Box({"kind": oa.Choice(["r", "q", "p"]), "n": oa.Integer(0, 9), "x": (0, 1)}))
    assert [arm.params for arm in tuner.arms[:-1]] == arms
    tuner.tell(waiting, "a")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": (0.1, 2)}, "'x' .* narrows"),
        ({"n": oa.Integer(1, 2)}, "'n' .* narrows"),
        ({"kind": oa.Choice(["p", "r"])}, r"dropping \['q'\]"),
        ({"n": (0, 9)}, "keep their kind"),
        ({"more": (0, 1)}, "has the names"),
    ],
)
def test_what_is_no_widening(change, message):
    tuner = oa.Tuner(oa.Box(MIXED))
    with pytest.raises(ValueError, match=message):
        tuner.widen(oa.Box(MIXED | change))
    assert tuner.domain == oa.Box(MIXED)


@pytest.mark.parametrize("sampler", ["gp", "dl2m", "linear", "random"])
def test_the_run_without_a_term_can_join(sampler):
    tuner = oa.Tuner(BOX, sampler=sampler, random_state=0)
    with pytest.raises(ValueError, match="outside=True"):
        tuner.add({"kl": 0, "tv": 1})
    baseline = tuner.add({"kl": 0, "tv": 1}, outside=True, name="no kl")
    tuner.tell(tuner.ask(), "a")
    assert baseline.params["kl"] == 0
    assert tuner.best() == baseline
    assert BOX.contains(tuner.ask().a.weights)


def test_the_sampler_can_be_changed(tmp_path):
    tuner = larger(tmp_path / "s.db", 1, 5).tuner
    tuner.set_sampler("linear")
    reopened = oa.Tuner.open(tuner.path)
    assert "sampler='linear'" in repr(reopened)
    assert (len(reopened.history), reopened.best().params["style"] > 0.5) == (5, True)
    with pytest.raises(ValueError, match="'n'"):
        oa.Tuner(oa.Box(MIXED)).set_sampler("linear")


def test_the_start_does_not_duel_its_twin():
    tuner = oa.Tuner(oa.Box({"x": (0, 2), "y": (0, 2)}), random_state=0)
    tuner.tell(tuner.ask(pair=(tuner.add([1, 1]), tuner.add([2, 2]))), "a")
    duel = tuner.ask()
    assert not np.allclose(duel.a.weights, duel.b.weights)


@pytest.mark.parametrize("on_disk", [False, True])
def test_an_answer_does_not_wait_for_the_next_arm(tmp_path, on_disk):
    thinking, told = threading.Event(), threading.Event()

    class Slow(oa.RandomChallenger):
        def challenger(self, *args, **options):
            thinking.set()
            assert told.wait(30)
            return super().challenger(*args, **options)

    tuner = oa.Tuner(BOX, sampler=Slow(BOX), path=tmp_path / "s.db" if on_disk else None)
    duel = tuner.ask(pair=(tuner.add([1, 1]), 0))
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(tuner.ask, new=True)
        assert thinking.wait(30)
        tuner.tell(duel, "a")
        told.set()
    assert tuner.open_duels == [asked.result()]


def test_threads_that_share_a_sampler_get_different_arms():
    for sampler in (oa.PreferenceGP(BOX), oa.RandomChallenger(BOX), oa.LinearThompson(BOX)):
        with ThreadPoolExecutor(4) as pool:
            arms = [pool.submit(sampler.ask) for _ in range(24)]
        assert len({tuple(each.result()[0]) for each in arms}) == 24


FORKER = """
import os, signal, sys, threading, objadapt as oa
tuner, busy = oa.Tuner(oa.Simplex(3), path=sys.argv[1] or None), True
tuner.tell(tuner.ask(), "a")
def work():
    while busy:
        tuner.tell(tuner.ask(new=True), "a")
(thread := threading.Thread(target=work)).start()
codes = []
for _ in range(15):
    if not (pid := os.fork()):
        signal.alarm(30)
        tuner.tell(tuner.ask(new=True), "b")
        os._exit(0)
    codes.append(os.waitpid(pid, 0)[1])
busy = False
print(set(codes))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("path", ["", "s.db"])
def test_a_fork_during_a_call_leaves_no_child_hanging(tmp_path, path):
    command = [sys.executable, "-c", FORKER, path and tmp_path / path]
    assert subprocess.check_output(command, text=True).strip() == "{0}"
