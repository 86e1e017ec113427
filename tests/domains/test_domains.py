import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.newton import arm_of

import objadapt as oa
from objadapt.domains.coordinates import geometry_of

DOMAINS = [
    oa.Sphere(3),
    oa.PositiveSphere(["a", "b", "c"]),
    oa.Simplex(4),
    oa.ShiftedBall(1),
    oa.ShiftedBall(3, radius=2.5),
    oa.Box([(-1, 1)]),
    oa.Box({"a": (1e-3, 1e3), "b": (-5, 2), "c": (0, 1)}, log=["a"]),
]
every_domain = pytest.mark.parametrize("domain", DOMAINS, ids=repr)


@every_domain
def test_arms_equal_the_twin_and_map_back(domain):
    weights = np.vstack([domain.center, domain.sample(np.random.default_rng(0), 50)])
    arms, inside = geometry_of(domain).to_arms(weights)
    assert inside.all()
    assert_allclose(arms, [arm_of(domain, w)[0] for w in weights], atol=1e-12)
    assert_allclose(geometry_of(domain).from_arms(arms), weights, rtol=1e-10, atol=1e-12)


@every_domain
def test_projection_finds_the_nearest_point(domain):
    rng = np.random.default_rng(0)
    points = 2 * rng.normal(size=(40, domain.k))
    nearest = domain.to_unit(geometry_of(domain).from_unit(points))
    others = domain.to_unit(domain.sample(rng, 500))
    assert all(domain.contains(w) for w in geometry_of(domain).from_unit(points))
    shortest = np.linalg.norm(points[:, None] - others, axis=2).min(axis=1)
    assert (np.linalg.norm(points - nearest, axis=1) <= shortest + 1e-12).all()


@every_domain
def test_float32_weights_are_inside_even_on_the_edge(domain):
    edge = geometry_of(domain).from_unit(5 * np.random.default_rng(0).normal(size=(50, domain.k)))
    assert all(domain.contains(w) for w in edge.astype(np.float32))


@every_domain
def test_copies_are_equal_and_others_are_not(domain):
    for copy in (pickle.loads(pickle.dumps(domain)), eval(repr(domain), vars(oa.domains))):
        assert copy == domain
        assert hash(copy) == hash(domain)
    assert DOMAINS.count(domain) == 1


def test_the_order_of_names_matters():
    assert oa.Box({"a": (0, 1), "b": (0, 1)}) != oa.Box({"b": (0, 1), "a": (0, 1)})


def test_centres():
    assert_allclose(oa.Sphere(4).center, 0.5)
    assert_allclose(oa.Simplex(4).center, 0.25)
    assert_array_equal(oa.ShiftedBall(2, 3).center, [3, 3])
    assert_array_equal(oa.Box({"a": (0.01, 100), "b": (1, 100)}, log=["a"]).center, [1, 50.5])


def test_samples_are_uniform():
    rng = np.random.default_rng(0)
    radii = np.linalg.norm(oa.ShiftedBall(3).sample(rng, 4000) - 1, axis=1)
    assert (radii < 0.5).mean() == pytest.approx(1 / 8, abs=0.02)
    logs = oa.Box([(1e-3, 1e3)], log=True).sample(rng, 4000)
    assert (logs < 0.1).mean() == pytest.approx(1 / 3, abs=0.03)


def test_weights_by_name():
    domain = oa.Box({"a": (0, 1), "b": (2, 3)})
    for weights in ({"b": 3, "a": 0}, pd.Series({"b": 3, "a": 0}), pd.Series([0, 3]), (0, 3)):
        assert_array_equal(domain.checked(weights), [0, 3])
    assert domain.params([0, 3]) == {"a": 0, "b": 3}


@pytest.mark.parametrize(
    ("domain", "weights", "message"),
    [
        (oa.Sphere(2), [1, 1], "length 1"),
        (oa.Sphere(2), [0, 0], "length 1"),
        (oa.PositiveSphere(2), [-0.6, 0.8], "negative"),
        (oa.Simplex(2), [0.5, 0.6], "sum to 1"),
        (oa.ShiftedBall(2), [0, 0], "within the radius"),
        (oa.Box([(1, 2), (1, 2)], log=True), [-1, 1.5], "its range"),
        (oa.Box([(1, 2), (1, 2)], log=True), [1.5, 0], "its range"),
        (oa.Box([(0, 1)]), [1.001], "its range"),
        (oa.Box([(0, 1)]), [np.nan], "NaN"),
        (oa.Box([(0, 1)]), [0, 0], "2 values"),
        (oa.Box({"a": (0, 1)}), {"b": 0}, "give exactly"),
    ],
)
def test_weights_outside(domain, weights, message):
    assert not domain.contains(weights)
    with pytest.raises(ValueError, match=message):
        domain.checked(weights)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: oa.Sphere(1), ValueError, "from 2"),
        (lambda: oa.Sphere(2.5), TypeError, "integer"),
        (lambda: oa.Sphere("ab"), TypeError, "integer"),
        (lambda: oa.Simplex(["a", "a"]), ValueError, "must differ"),
        (lambda: oa.Simplex({"a", "b"}), TypeError, "order"),
        (lambda: oa.ShiftedBall(2, 0), ValueError, "radius"),
        (lambda: oa.Box([]), ValueError, "pair"),
        (lambda: oa.Box((0, 1)), ValueError, "pair"),
        (lambda: oa.Box([(1, 1)]), ValueError, "empty"),
        (lambda: oa.Box({"a": (2, 1)}), ValueError, "'a' is reversed"),
        (lambda: oa.Box([(0, 1)], log=True), ValueError, "touches 0"),
        (lambda: oa.Box([(0, np.nan)]), ValueError, "NaN"),
        (lambda: oa.Box([(-1e308, 1e308)]), ValueError, "too wide"),
        (lambda: oa.Box({"a": (1, 2)}, log=["b"]), ValueError, "log names"),
    ],
)
def test_bad_domains(build, error, message):
    with pytest.raises(error, match=message):
        build()
