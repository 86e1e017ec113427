import numpy as np
import pytest
from quality import judges

import objadapt as oa


def after(judge, n_answers, kind=oa.PreferenceGP, seed=0):
    sampler = kind(judge.domain, start=judge.start, random_state=seed)
    for _ in range(n_answers):
        a, b = sampler.ask()
        sampler.tell(a, b, judge(a, b))
    return sampler


@pytest.mark.parametrize(
    "make", [judges.linear, judges.careless, judges.ties, judges.log_peak, judges.edge]
)
def test_it_halves_the_regret_of_random_search(make):
    def regret(kind):
        runs = [(make(4, s), after(make(4, s), 30, kind, s)) for s in range(5)]
        return np.median([judge.regret(sampler.recommend()) for judge, sampler in runs])

    assert regret(oa.PreferenceGP) < regret(oa.RandomChallenger) / 2


def test_no_arm_is_proposed_twice_when_the_optimum_is_a_corner():
    judge = judges.Judge(oa.Box([(0, 1)] * 2), lambda w: w.sum(), 1e9, 0)
    sampler = after(judge, 25)
    assert sampler.recommend().tolist() == [0, 0]
    assert len({a.tobytes() for a, _, _ in sampler.duels}) == 25


def test_it_works_its_way_along_a_region_that_fails():
    tuner = oa.Tuner(oa.Box([(0, 1)] * 2), start=[0.3, 0.3], random_state=0)
    for _ in range(40):
        duel = tuner.ask()
        if duel.a.weights[0] > 0.6:
            tuner.fail(duel.a)
        else:
            a, b = (np.linalg.norm(arm.weights - [0.8, 0.8]) for arm in (duel.a, duel.b))
            tuner.tell(duel, "a" if a < b else "b")
    assert len(tuner.history) >= 20
    assert np.linalg.norm(tuner.best().weights - [0.6, 0.8]) < 0.15


@pytest.mark.parametrize("seed", range(2))
def test_one_slip_does_not_undo_what_the_other_answers_taught(seed):
    best, worst = np.array([0.7, 0.3]), np.array([0.0, 1.0])
    sampler = oa.PreferenceGP(oa.Box([(0, 1)] * 2))
    for a, b in np.random.default_rng(seed).random((63, 2, 2)):
        sampler.tell(a, b, 1 if np.linalg.norm(a - best) < np.linalg.norm(b - best) else -1)
    before = np.subtract(*sampler.values([best, worst]))
    sampler.tell(worst, best, 1)
    assert np.subtract(*sampler.values([best, worst])) > before / 2 > 0
