import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import margin as reference
from scipy import sparse

from objadapt._core.rankers import margin, stripes
from objadapt._utils.parallel import Team
from objadapt.multilabel._design import DesignMatrix, from_stripes, to_stripes

PRECISIONS = [(np.float32, 2e-5), (np.float64, 1e-12)]


def compiled(term, Y, F, row_weight, dtype=np.float64):
    """Return one term's value, its gradient, and its curvature summed over the rows."""
    targets, n_labels = margin.Targets(Y == 1, Y == 0, row_weight), Y.shape[1]
    labelwise, instancewise, top, squared = np.eye(4)[term]
    scores, gradient = np.full((2, *targets.shape), 7, dtype)
    scores[:, :n_labels] = F
    by_block, by_label = np.empty(targets.n_blocks), np.empty(targets.shape[1])
    bends = np.full((targets.n_blocks + 1, targets.shape[1]), 7, dtype)
    margin.row_terms(
        targets, labelwise, top, squared, scores, gradient, bends[1:], by_block, 0, len(by_block)
    )
    by_label[n_labels:] = 0  # the padding is no label
    margin.label_term(
        targets, instancewise, scores, gradient, bends[0], by_label, 0, targets.n_labels
    )
    assert np.isnan(gradient).any() or not gradient[:, n_labels:].any()
    return by_block.sum() + by_label.sum(), gradient[:, :n_labels], bends.sum(axis=0)[:n_labels]


def problem(seed, n_rows, n_labels, density=0.3, missing=0.1):
    rng = np.random.default_rng(seed)
    Y = 1.0 * (rng.random((n_rows, n_labels)) < density)
    Y[rng.random(Y.shape) < missing] = np.nan
    return Y, rng.normal(size=Y.shape), rng.choice([0, 0.5, 1, 3], n_rows)


def assert_equals_twin(term, Y, F, row_weight, dtype=np.float64, tol=1e-12):
    F = F.astype(dtype).astype(np.float64)
    value, gradient, curvature = reference.TERMS[term](Y, F, row_weight)
    ours = compiled(term, Y, F, row_weight, dtype)
    for got, wanted in zip(ours, (value, gradient, curvature.sum(axis=0)), strict=True):
        np.testing.assert_allclose(got, wanted, atol=tol * (1 + np.abs(wanted).max()), rtol=0)


@pytest.mark.parametrize("term", range(4))
@pytest.mark.parametrize(("dtype", "tol"), PRECISIONS)
@pytest.mark.parametrize(
    ("n_rows", "n_labels", "density"), [(70, 21, 0.2), (1, 1, 1), (5, 150, 0.7), (130, 2, 0.5)]
)
def test_terms_equal_the_sums_over_pairs(term, dtype, tol, n_rows, n_labels, density):
    assert_equals_twin(term, *problem(0, n_rows, n_labels, density), dtype, tol)


@given(
    seed=st.integers(0, 999),
    term=st.integers(0, 3),
    shape=st.tuples(st.integers(1, 20), st.integers(1, 18)),
    density=st.sampled_from([0, 0.1, 0.9, 1]),
    missing=st.sampled_from([0, 0.5]),
    spread=st.sampled_from([0, 1e-9, 1, 1e4]),
)
def test_terms_on_odd_targets_and_scales(seed, term, shape, density, missing, spread):
    Y, F, row_weight = problem(seed, *shape, density, missing)
    assert_equals_twin(term, Y, spread * F, row_weight, tol=1e-10)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("kind", ["ties", "outlier", "offset"])
def test_ladders_with_crowded_cells(kind, transpose):
    Y, F, _ = problem(1, 300, 2, density=0.5)
    F = {"ties": np.round(F * 2) / 2, "outlier": F, "offset": F + 2.0**20}[kind]
    if kind == "outlier":  # all other positives then share one cell of the grid
        Y[0], F[0] = 1, 1e6
    Y, F = (Y.T, F.T) if transpose else (Y, F)
    assert_equals_twin(0 if transpose else 1, Y, F, np.ones(len(Y)), tol=1e-10)


@pytest.mark.parametrize("term", range(4))
def test_derivatives_match_finite_differences(term):
    Y, F, row_weight = problem(2, 9, 5)
    _, gradient, curvature = compiled(term, Y, F, row_weight)
    slopes, bends = np.empty((2, *F.shape))
    for at in np.ndindex(F.shape):
        nudge = np.zeros(F.shape)
        nudge[at] = 1e-6
        up, down = (compiled(term, Y, F + sign * nudge, row_weight) for sign in (1, -1))
        slopes[at], bends[at] = (up[0] - down[0]) / 2e-6, (up[1] - down[1])[at] / 2e-6
    assert np.abs(gradient).max() > 0.1
    np.testing.assert_allclose(gradient, slopes, atol=1e-7)
    np.testing.assert_allclose(curvature, bends.sum(axis=0), atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_scores_that_are_not_finite_give_no_finite_value(dtype, bad):
    Y, F, _ = problem(3, 40, 150, density=0.6)
    F[np.random.default_rng(0).random(F.shape) < 0.3] = bad
    with np.errstate(invalid="ignore"):
        values = [compiled(term, Y, F, np.ones(40), dtype)[0] for term in range(4)]
    assert not np.isfinite(sum(values))


@pytest.mark.parametrize(("dtype", "tol"), PRECISIONS)
@pytest.mark.parametrize(("n_sparse", "n_dense"), [(40, 0), (0, 300), (9, 4), (0, 0)])
def test_products_equal_those_of_the_explicit_matrix(dtype, tol, n_sparse, n_dense):
    rng, n_rows = np.random.default_rng(4), 1100
    A = rng.normal(size=(n_rows, n_sparse)) * (rng.random((n_rows, n_sparse)) < 0.1)
    mean, dense = rng.normal(size=n_sparse), rng.normal(size=(n_rows, n_dense))
    Phi = np.column_stack([A - mean, np.ones(n_rows), dense])
    W, G = rng.normal(size=(Phi.shape[1], 32)), rng.normal(size=(n_rows, 32))
    design = DesignMatrix(sparse.csr_array(A), mean, dense, dtype)
    coef, scores = to_stripes(W, dtype), np.empty(G.shape, dtype)
    with Team(2) as team:
        design.forward(coef, scores, team)
        design.backward(G.astype(dtype), coef, team)
    np.testing.assert_allclose(scores, Phi @ W, atol=10 * tol)
    np.testing.assert_allclose(from_stripes(coef), Phi.T @ G, atol=30 * tol)


@pytest.mark.parametrize(("dtype", "tol"), PRECISIONS)
def test_combine_may_overwrite_a_source(dtype, tol):
    a, b, c = np.random.default_rng(5).normal(size=(3, 3, 70, 16)).astype(dtype)
    wanted = np.concatenate([a[:1], 2 * b[1:] - a[1:]])
    products = stripes.combine(a, [2, -1], [b, a], [c, a], 1, 3)
    np.testing.assert_allclose(a, wanted, atol=tol)
    dots = np.einsum("sij,psij->sp", a, [c, a], dtype=float)
    np.testing.assert_allclose(products, dots[1:], atol=100 * tol)


@pytest.mark.parametrize(("dtype", "tol"), PRECISIONS)
def test_precondition_equals_the_explicit_matrix(dtype, tol):
    rng = np.random.default_rng(6)
    shapes = 70, (8, 70), 32, (2, 8, 16), (2, 70, 16)
    diagonal, basis, curvature, shrink, vector = (rng.random(s).astype(dtype) for s in shapes)
    v, wanted = from_stripes(vector).copy(), np.empty((70, 32))
    for label in range(32):
        root = np.diag((1 + curvature[label] * diagonal.astype(float)) ** -0.5)
        middle = np.eye(70) - basis.T * from_stripes(shrink)[:, label] @ basis
        wanted[:, label] = root @ middle @ root @ v[:, label]
    for in_place in False, True:
        norms = stripes.precondition(diagonal, basis, curvature, shrink, vector, in_place, 0, 2)
        np.testing.assert_allclose(norms, (v * wanted).sum(0).reshape(2, 16).sum(1), rtol=tol)
        np.testing.assert_allclose(from_stripes(vector), wanted if in_place else v, rtol=tol)


TARGETS = margin.Targets(np.eye(3), 1 - np.eye(3), np.ones(3))
DESIGN = stripes.Design([0, 1, 1, 2], [0, 1], [1, 1], [0, 0], np.float64)
F, W, ONE, ROW = np.zeros((3, 16)), np.zeros((1, 3, 16)), np.zeros(1), np.zeros(16)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (margin.Targets, (np.eye(3), np.eye(2), np.ones(3))),
        (margin.Targets, (np.eye(3), np.eye(3), np.ones(2))),
        (margin.Targets, (np.eye(0), np.eye(0), [])),
        (margin.row_terms, (TARGETS, 1, 1, 1, F[:2], F, None, ONE, 0, 1)),
        (margin.row_terms, (TARGETS, 1, 1, 1, F, F, F, ONE, 0, 1)),
        (margin.row_terms, (TARGETS, 1, 1, 1, F, F, None, ONE, 0, 2)),
        (margin.label_term, (TARGETS, 1, F, F, ONE, ROW, 0, 1)),
        (margin.label_term, (TARGETS, 1, F, F, ROW, ROW, -1, 1)),
        (stripes.Design, ([0, 1], [2], [1], [0, 0], np.float64)),
        (stripes.Design, ([0, 2, 1], [0, 0], [1, 1], [0], np.float64)),
        (stripes.Design, ([0, 3], [0], [1], [0], np.float64)),
        (stripes.forward, (DESIGN, np.zeros((1, 2, 16)), F, 0, 1)),
        (stripes.backward, (DESIGN, F, W, 0, 2)),
        (stripes.combine, (W, [1], [np.zeros((1, 2, 16))], [], 0, 1)),
        (stripes.combine, (W, [1], [None], [], 0, 1)),
        (stripes.combine, (W, [], [], [W] * 33, 0, 1)),
        (stripes.precondition, (np.ones(3), np.eye(3), ROW, W, W, True, 0, 1)),
    ],
)
def test_kernels_refuse_shapes_and_indices_that_do_not_fit(function, arguments):
    with pytest.raises(ValueError, match=r"must|fit|at most|do not form"):
        function(*arguments)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("cost", [1, 1e7, 1e12])
def test_a_team_covers_the_range_in_order_and_passes_errors_on(n_jobs, cost):
    with Team(n_jobs) as team:
        parts = team.share(range, 10, cost)
        with pytest.raises(ZeroDivisionError):
            team.share(lambda start, stop: 1 / (10 - stop), 10, cost)
    assert [item for part in parts for item in part] == list(range(10))
    assert len(parts) == {1: 1, 1e7: n_jobs, 1e12: 10}[cost]


def test_a_helpers_error_reaches_the_caller_and_no_thread_is_left():
    both_started, before = threading.Barrier(2), threading.active_count()
    caller = threading.current_thread()

    def fail_in_the_helper(start, stop):
        both_started.wait(60)
        if threading.current_thread() is not caller:
            raise MemoryError

    with Team(2) as team:
        with pytest.raises(MemoryError):
            team.share(fail_in_the_helper, 2, 1e7)
        assert team.share(range, 2, 1e7) == [range(1), range(1, 2)]
    assert threading.active_count() <= before
