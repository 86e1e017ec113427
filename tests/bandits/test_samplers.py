"""What holds for every sampler on every domain."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import objadapt as oa
from objadapt.domains.coordinates import geometry_of

SAMPLERS = [oa.DL2M, oa.LinearThompson, oa.PreferenceGP, oa.RandomChallenger]
DOMAINS = [
    oa.Sphere(3),
    oa.PositiveSphere(3),
    oa.Simplex(3),
    oa.ShiftedBall(2, 3.0),
    oa.Box([(0, 1)]),
    oa.Box({"a": (1e-3, 1e3), "b": (-1, 1)}, log=["a"]),
]
pytestmark = pytest.mark.parametrize("kind", SAMPLERS)
every_domain = pytest.mark.parametrize("domain", DOMAINS, ids=repr)


def play(sampler, rounds):
    """Prefer a large first weight, and return the challengers."""
    challengers = []
    for _ in range(rounds):
        a, b = sampler.ask()
        sampler.tell(a, b, int(np.sign(a[0] - b[0])))
        challengers.append(a)
    return np.array(challengers)


@every_domain
def test_it_finds_the_optimum_and_stays_in_the_domain(kind, domain):
    shifted = domain.to_unit(domain.center) + 0.45 * np.eye(1, domain.k)
    goal = domain.to_unit(geometry_of(domain).from_unit(shifted)[0])

    def distance(weights):
        return np.linalg.norm(domain.to_unit(weights) - goal)

    sampler = kind(domain, random_state=0, **({"c": 0.5} if kind is oa.DL2M else {}))
    assert_array_equal(sampler.recommend(), domain.center)
    for _ in range(25 if kind is oa.PreferenceGP else 600):
        a, b = sampler.ask()
        sampler.tell(a, b, int(np.sign(distance(b) - distance(a))))  # refuses arms outside
    assert distance(sampler.recommend()) < 0.5 * distance(domain.center)


@given(
    domain=st.sampled_from(DOMAINS),
    duels=st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(-1, 1)), max_size=25
    ),
)
def test_any_answers_about_a_few_arms_leave_it_working(kind, domain, duels):
    arms = geometry_of(domain).from_unit(np.random.default_rng(0).normal(0.5, 1, (4, domain.k)))
    sampler = kind(domain, random_state=0)
    for a, b, outcome in duels:
        sampler.tell(arms[a], arms[b], outcome)
    assert sampler.n_answers == len(duels)
    assert all(map(domain.contains, [*sampler.ask(), sampler.recommend()]))
    assert np.isfinite(sampler.values(arms)).all()


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_fixes_the_challengers(kind, seed):
    first, again, other = (play(kind(DOMAINS[0], random_state=seed(s)), 4) for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_goes_on_as_the_original_does(kind, duplicate):
    sampler = kind(DOMAINS[-1], random_state=0)
    play(sampler, 6)
    twin = duplicate(sampler)
    assert_array_equal(play(twin, 5), play(sampler, 5))


def test_a_challenger_depends_on_the_answers_and_the_generator_alone(kind):
    sampler = kind(DOMAINS[-1], random_state=0)
    replayed = sampler.fresh()
    for outcome in (1, -1, 0, 1, -1) * 7:
        a, b = sampler.ask()
        sampler.tell(a, b, outcome)
        replayed.tell(a, b, outcome)
    ours, theirs = (s.challenger(np.random.default_rng(3), b) for s in (sampler, replayed))
    assert_array_equal(ours, theirs)
    assert sampler.fresh().n_answers == 0


@pytest.mark.parametrize("reason", ["pending", "failed"])
def test_a_challenger_keeps_away(kind, reason):
    sampler = kind(oa.Box([(0, 1)] * 2), random_state=0)
    play(sampler, 6)
    opponent = sampler.ask()[1]
    taken = sampler.challenger(np.random.default_rng(0), opponent)
    other = sampler.challenger(np.random.default_rng(0), opponent, **{reason: [taken]})
    assert np.linalg.norm(other - taken) > 0.3 * np.linalg.norm(other - opponent)


def test_it_keeps_no_reference_to_a_callers_array(kind):
    sampler, twin = (kind(DOMAINS[0], random_state=0) for _ in range(2))
    a, b = sampler.ask()
    twin.tell(*twin.ask(), np.int64(1))
    sampler.tell(a, b, 1.0)
    a[:] = b[:] = sampler.recommend()[:] = 7
    assert_array_equal(sampler.ask(), twin.ask())


@pytest.mark.parametrize(
    ("a", "outcome", "error", "message"),
    [
        ([1, 0, 0], True, TypeError, "not a bool"),
        ([1, 0, 0], np.True_, TypeError, "outcome must be"),
        ([1, 0, 0], "a", TypeError, "outcome must be"),
        ([1, 0, 0], None, TypeError, "outcome must be"),
        ([1, 0, 0], 2, ValueError, "outcome must be"),
        ([1, 0, 0], np.nan, ValueError, "outcome must be"),
        ([1, 1, 0], 1, ValueError, "a = .* is outside"),
        ([-1, 0, 0], 1, ValueError, "negative"),
        ([np.nan, 0, 0], 1, ValueError, "a contains NaN"),
        ([1, 0], 1, ValueError, "a has 2 values"),
    ],
)
def test_a_bad_answer_changes_nothing(kind, a, outcome, error, message):
    sampler = kind(oa.PositiveSphere(3), random_state=0)
    play(sampler, 2)
    before = pickle.dumps(sampler)
    with pytest.raises(error, match=message):
        sampler.tell(np.array(a, dtype=float), np.array([0.0, 1.0, 0.0]), outcome)
    assert pickle.dumps(sampler) == before


def test_bad_arguments(kind):
    with pytest.raises(TypeError, match="domain must be"):
        kind([(0, 1)])
    with pytest.raises(ValueError, match=r"start = .* is outside"):
        kind(oa.Simplex(2), start=[1, 1])
    with pytest.raises(TypeError, match="random_state"):
        kind(oa.Simplex(2), random_state=0.5)
