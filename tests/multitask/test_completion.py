import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from scipy import sparse

import objadapt as oa

pytestmark = pytest.mark.filterwarnings("error")


def low_rank(n, n_columns, seen, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n, 2)) @ rng.normal(size=(2, n_columns))
    truth += 3 + rng.normal(size=(n, 1)) + rng.normal(size=n_columns)
    noisy = truth + noise * rng.normal(size=truth.shape)
    return np.where(rng.random(truth.shape) < seen, noisy, np.nan), truth


def stored(Y):
    seen = ~np.isnan(Y)
    return sparse.coo_array((Y[seen], seen.nonzero()), shape=Y.shape)


def as_case(Y):
    return ref.Case(np.eye(len(Y)), Y, np.ones(len(Y)), None)


def rmse(filled, Y, truth):
    return np.sqrt(np.mean((filled - truth)[np.isnan(Y)] ** 2))


@pytest.mark.parametrize("name", [*ref.COUPLINGS, *ref.SINGULAR])
def test_it_is_ridge_with_the_identity_as_features(name):
    (coupling, A), Y = (ref.COUPLINGS | ref.SINGULAR)[name], low_rank(14, 4, 0.55)[0]
    Y[0], Y[1] = np.nan, 1.0
    filled = oa.MatrixCompletion(0.7, coupling=coupling, fit_intercept=False).fit_transform(Y)
    expected = np.where(np.isnan(Y), ref.ridge(as_case(Y), A, 0.7, False)[0].T, Y)
    assert_allclose(filled, expected, atol=1e-8 if name in ref.COUPLINGS else 1e-5)


@pytest.mark.parametrize("shape", [(20, 6), (6, 12)])
@pytest.mark.parametrize("power", [2, 1])
def test_a_learned_coupling_reaches_the_convex_optimum(shape, power):
    Y, coupling = low_rank(*shape, 0.7)[0], oa.Learned(power=power, shared_mean=False)
    model = oa.MatrixCompletion(0.7, coupling=coupling, fit_intercept=False).fit(Y)
    _, best, W = ref.convex_form(as_case(Y), np.zeros(Y.T.shape), 0.7, coupling, centre=False)
    assert model.loss_curve_[-1] == pytest.approx(best, 1e-4)
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert_allclose(
        model.transform(Y)[np.isnan(Y)], W.T[np.isnan(Y)], atol=1e-4 if power > 1 else 0.05
    )


@pytest.mark.parametrize("rank", [None, 5])
def test_it_recovers_low_rank_rows_old_and_new(rank):
    Y, truth = low_rank(200, 30, 0.5)
    model = oa.MatrixCompletion(0.3, coupling=oa.Learned(power=1, tol=1e-4), rank=rank).fit(Y[:150])
    biases = oa.MatrixCompletion(coupling=None).fit(Y[:150])
    assert rmse(model.transform(Y), Y, truth) < 0.4 * rmse(biases.transform(Y), Y, truth)
    assert rmse(model.transform(Y[150:]), Y[150:], truth[150:]) < 0.6
    assert (np.diff(model.loss_curve_) <= 0).all()
    fixed = oa.MatrixCompletion(0.3, coupling=model.coupling_).fit(Y[:150])
    assert_allclose(fixed.transform(Y), model.transform(Y), atol=1e-7)


def test_the_biases_find_an_additive_table():
    truth = np.add.outer(np.arange(30.0), 100 * np.arange(8.0))
    Y = np.where(np.isnan(low_rank(30, 8, 0.7)[0]), np.nan, truth)
    assert_allclose(oa.MatrixCompletion().fit_transform(Y), truth, atol=0.01)
    assert_allclose(oa.MatrixCompletion().fit_transform(Y * 0 + 4), 4)


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "lil", "dok"])
def test_a_stored_zero_is_data_and_an_unstored_one_is_not(form):
    Y = low_rank(30, 6, 0.6)[0].round()
    Y[:, 5] = np.nan
    matrix = stored(Y).asformat(form)
    assert (Y == 0).any()
    if matrix.nnz < np.isfinite(Y).sum():  # this format cannot hold a zero
        Y[Y == 0] = np.nan
    filled = oa.MatrixCompletion().fit_transform(matrix)
    assert_allclose(filled, oa.MatrixCompletion().fit_transform(Y), atol=1e-9)
    assert_array_equal(filled[~np.isnan(Y)], Y[~np.isnan(Y)])


def test_a_weight_counts_as_copies_of_its_row():
    Y, copies = low_rank(24, 5, 0.7)[0], np.arange(24) % 3
    expected = oa.MatrixCompletion().fit(Y.repeat(copies, axis=0)).transform(Y)
    assert_allclose(
        oa.MatrixCompletion().fit_transform(Y, sample_weight=copies), expected, atol=1e-6
    )


def test_frames_align_the_coupling_by_column():
    Y = pd.DataFrame(low_rank(20, 3, 0.7)[0], columns=["c", "a", "b"])
    named = oa.MatrixCompletion(coupling=oa.Graph({"a": ["c"], "b": ["z"]})).set_output(
        transform="pandas"
    )
    M = np.zeros((4, 4))
    M[1, 0] = M[2, 3] = 1
    plain = oa.MatrixCompletion(
        coupling=np.linalg.inv(np.linalg.inv(ref.graph_matrix(M, 1))[:3, :3])
    )
    assert_allclose(named.fit_transform(Y)[["c", "a", "b"]], plain.fit_transform(Y.to_numpy()))
    assert named.task_similarity()[0, 1] > 0 > named.task_similarity()[0, 2]


def test_movietweetings_needs_no_dense_copy(data_dir):
    table = np.loadtxt(data_dir / "multitask/movietweetings_10core.csv", delimiter=",", skiprows=1)
    user, movie = (np.unique(table[:, j], return_inverse=True)[1] for j in (0, 1))
    test, shape = (
        np.random.default_rng(0).random(len(table)) < 0.2,
        (user.max() + 1, movie.max() + 1),
    )
    ratings = sparse.csr_array((table[~test, 2], (user[~test], movie[~test])), shape=shape)
    model = oa.MatrixCompletion(
        coupling=oa.Learned(tol=0.01)
    )  # tracing is slow, and rounds are alike
    tracemalloc.start()
    model.fit(ratings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * shape[0] * shape[1]
    errors = model.transform(ratings)[user[test], movie[test]] - table[test, 2]
    assert np.sqrt(np.mean(errors**2)) < 1.4


@pytest.mark.parametrize("side", [100, 150, 300])
def test_a_square_matrix_takes_no_more_rounds_than_its_neighbours(side):
    rng = np.random.default_rng(0)
    M = rng.normal(size=(side, 5)) @ rng.normal(size=(5, side))
    Y = np.where(rng.random(M.shape) < 0.5, M, np.nan)
    model = oa.MatrixCompletion().fit(Y)
    assert len(model.loss_curve_) < 50
    assert np.mean((model.transform(Y) - M) ** 2) < 0.1 * M.var()
