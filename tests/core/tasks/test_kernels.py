import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import masked as twin
from scipy import sparse

from objadapt._core.tasks import grams, masked
from objadapt.kernels import masked_gradient

FORMS = st.sampled_from(
    [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
)


def problem(n, d, n_tasks, density, seed=0):
    rng = np.random.default_rng(seed)
    X, W, Y = rng.normal(size=(n, d)), rng.normal(size=(d, n_tasks)), rng.normal(size=(n, n_tasks))
    return X, W, Y, rng.normal(size=Y.shape) * (rng.random(Y.shape) < density)


@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 20), st.integers(1, 12)),
    density=st.sampled_from([0, 0.1, 0.5, 1]),
    forms=st.tuples(FORMS, FORMS, FORMS),
    hidden=st.sampled_from([0.0, 5.0, np.nan, np.inf]),
)
def test_the_gradient_equals_its_twin_and_ignores_hidden_targets(shape, density, forms, hidden):
    X, W, Y, mask = problem(*shape, density)
    A = W.T @ W
    given_X, given_Y, given_mask = (
        form(M) for form, M in zip(forms, (X, np.where(mask, Y, hidden), mask), strict=True)
    )
    gradient = masked_gradient(given_X, W, given_Y, given_mask, A=A, lam=0.3)
    assert_allclose(gradient, twin.masked_gradient(X, W, Y, mask, A, 0.3), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array])
@pytest.mark.parametrize("density", [0.2, 0.8])
def test_an_infinite_target_matters_only_if_it_is_observed(form, density):
    X, W, Y, mask = problem(9, 4, 3, density)
    found = masked_gradient(X, W, form(np.where(mask, Y, np.inf)), mask)
    assert_allclose(found, masked_gradient(X, W, Y, mask))
    with pytest.raises(ValueError, match="where mask is not 0"):
        masked_gradient(X, W, form(Y * np.inf), mask)


def test_the_gradient_matches_finite_differences():
    X, W, Y, mask = problem(9, 4, 3, 0.5)
    direction = np.random.default_rng(1).normal(size=W.shape)
    up, down = (
        np.sum(((X @ V - Y) * mask) ** 2) + 0.3 * np.sum(V**2)
        for V in (W + 1e-5 * direction, W - 1e-5 * direction)
    )
    assert np.vdot(masked_gradient(X, W, Y, mask, lam=0.3), direction) == pytest.approx(
        (up - down) / 2e-5
    )


@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_threads_do_not_change_the_result(density, form):
    X, W, Y, mask = problem(5000, 260, 5, density)
    one, three = (masked_gradient(X, W, Y, form(mask), n_jobs=n) for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, twin.masked_gradient(X, W, Y, mask), atol=1e-8)


def test_lists_integers_booleans_and_stored_zeros():
    X, W, Y = [[100, 2], [3, 120]], [[1, 0], [2, 1]], [[1, np.nan], [0, 4]]
    expected = twin.masked_gradient(*map(np.array, (X, W, Y)), np.array([[1, 0], [1, 1]]))
    stored = sparse.csr_array(([1, 0, 1, 1], [0, 1, 0, 1], [0, 2, 4]))
    for mask in (stored, stored.toarray() > 0, [[1, 0], [1, 1]]):
        assert_allclose(masked_gradient(np.array(X, np.int8), W, Y, mask), expected)
    assert stored.nnz == 4


def test_a_sparse_mask_never_becomes_dense():
    n = 3000
    mask, X, W = sparse.eye(n, format="csr"), np.ones((n, 2)), np.ones((2, n))
    tracemalloc.start()
    gradient = masked_gradient(X, W, mask, mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 8
    assert_array_equal(gradient, np.full((2, n), 2))


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("X", lambda X: X * np.nan, "X contains NaN"),
        ("W", lambda W: W * np.inf, "W contains infinity"),
        ("Y", lambda Y: Y * np.nan, "where mask is not 0"),
        ("mask", lambda mask: np.where(mask, np.nan, 0), "mask contains NaN"),
        ("X", lambda X: X * 1e200, "overflows"),
        ("W", lambda W: W.T, "W must be d x T"),
        ("Y", lambda Y: Y[1:], "Y has shape"),
        ("mask", lambda mask: mask[:, 1:], "mask has shape"),
        ("A", np.triu, "not symmetric"),
        ("A", lambda A: A[1:], "A has shape"),
    ],
)
def test_bad_input_is_named(density, name, change, message):
    arguments = dict(
        zip(["X", "W", "Y", "mask"], problem(9, 4, 3, density), strict=True), A=np.ones((3, 3))
    )
    with pytest.raises(ValueError, match=message):
        masked_gradient(**arguments | {name: change(arguments[name])})


def test_it_needs_no_scikit_learn():
    code = "from objadapt.kernels import masked_gradient as g; g([[1]], [[1]], [[0]], [[0]])"
    subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; assert 'sklearn' not in sys.modules"],
        check=True,
    )


@pytest.mark.parametrize(
    ("indptr", "task"),
    [
        ([0, 1, 2], [0, 2]),
        ([0, 1, 2], [0, -1]),
        ([0, 2, 1], [0, 0]),
        ([0, 1, 3], [0, 0]),
        ([-1, 1, 2], [0, 0]),
        ([0, 2], [0, 0]),
    ],
)
def test_the_products_check_their_indices(indptr, task):
    square, values, pattern = np.ones((2, 2)), np.ones(2), (np.intp(indptr), np.intp(task))
    good = np.intp([0, 1, 2]), np.intp([0, 1])
    for call in (
        lambda: masked.sample(square, square, *pattern, values),
        lambda: masked.scatter(square, values, *pattern, square),
        lambda: masked.sample_sparse(values, *good[::-1], square, *pattern, values),
        lambda: masked.scatter_sparse(values, *pattern[::-1], values, *good, square),
        lambda: masked.pick(square, *pattern, values),
        lambda: masked.place(values, *pattern, square),
    ):
        with pytest.raises(ValueError, match="do not fit"):
            call()


def moments(X, row, y, weight, start):
    T, width = len(start) - 1, X.shape[1] + 1
    outputs = np.zeros(T), np.zeros((T, width)), np.zeros((T, width, width))
    grams.task_moments(X, np.intp(row), y, weight, np.intp(start), *outputs)
    return outputs


@given(
    counts=st.lists(st.sampled_from([0, 1, 2, 30, 256, 257, 600]), min_size=1, max_size=4),
    d=st.integers(1, 12),
)
def test_task_moments_equal_their_twin(counts, d):
    rng = np.random.default_rng(0)
    task = rng.permutation(np.repeat(np.arange(len(counts), dtype=np.intp), counts))
    X, y, weight = (
        rng.normal(size=(len(task), d)),
        rng.normal(size=len(task)),
        rng.random(len(task)),
    )
    start, order = grams.group_by_task(task, len(counts))
    assert_array_equal(order, np.argsort(task, kind="stable"))
    found = grams.sort_by_task(task, len(counts), np.arange(len(task), dtype=np.intp), y, weight)
    for part, expected in zip(found, (start, order, y[order], weight[order]), strict=True):
        assert_array_equal(part, expected)
    results = moments(X, *found[1:], start)
    for t, count in enumerate(counts):
        own = task == t
        expected = twin.task_moments(X[own], y[own], weight[own]) if count else (0, 0, 0)
        for result, value in zip(results, expected, strict=True):
            assert_allclose(result[t], value, atol=1e-10)


@given(d=st.integers(1, 20))
def test_inverses_equal_numpy_and_report_singular_matrices(d):
    root = np.random.default_rng(d).normal(size=(3, d, d - 1))
    gram, shift, scale = (
        root @ root.transpose(0, 2, 1),
        np.eye(d) + 0.5,
        np.array([1.0, -1e-3, 3.0]),
    )
    out = np.empty_like(gram)
    assert grams.invert_shifted(gram, scale, shift, out) == [1]
    assert_allclose(out[::2], np.linalg.inv(gram + scale[:, None, None] * shift)[::2], atol=1e-12)


def test_the_gram_kernels_check_their_arguments():
    X, ones = np.ones((2, 2)), np.ones(2)
    with pytest.raises(ValueError, match="do not agree"):
        grams.sort_by_task(np.intp([0, 0]), 1, np.intp([0]), ones, ones)
    for call in (
        lambda: grams.group_by_task(np.intp([0, 2]), 2),
        lambda: moments(X, [0, 2], ones, ones, [0, 2]),
        lambda: moments(X, [0, 1], ones, ones, [0, 3]),
        lambda: moments(X, [0, 1], ones[:1], ones, [0, 2]),
        lambda: grams.invert_shifted(X[None], ones, X, X[None]),
    ):
        with pytest.raises(ValueError, match=r"out of range|do not agree"):
            call()
