"""The promises of the kernels, the measures and the samplers."""

import ast
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import objadapt as oa
from objadapt import kernels, metrics

_rng = np.random.default_rng(0)
X, W, SCORES = (_rng.integers(-9, 9, shape).astype(float) for shape in [(20, 4), (4, 5), (20, 5)])
Y = 1.0 * (_rng.random((20, 5)) < 0.4)


def updated(kernel):
    def call(x):
        matrix = np.eye(4)
        kernel(matrix, x)
        return matrix

    return call


def one_duel(kind):
    def call(a, b):
        sampler = kind(oa.Box([(-9, 9)] * 4), random_state=0)
        sampler.tell(a, b, 1)
        return sampler.ask()

    return call


def filtered(X, y):
    w = np.zeros(4)
    return np.r_[kernels.recursive_least_squares(X, y, w, np.eye(4), 0.9), w]


def pulled(x, contexts):
    arms = kernels.RidgeArms(20, 4)
    arms.update(3, x, 1.0)
    return arms.scores(contexts)


CALLS = {
    "woodbury": (updated(kernels.woodbury), X),
    "recursive_least_squares": (filtered, X, SCORES[:, 0]),
    "RidgeArms": (pulled, X[0], X),
    "MaskedLeastSquares": (
        lambda W, *a: kernels.MaskedLeastSquares(*a).gradient(W),
        W,
        X,
        SCORES,
        Y,
    ),
    "sherman_morrison": (updated(kernels.sherman_morrison), X[0]),
    "inverse_sqrt_update": (updated(kernels.inverse_sqrt_update), X[0]),
    "ball_newton_step": (kernels.ball_newton_step, X[0], X[1], X.T @ X),
    "masked_gradient": (kernels.masked_gradient, X, W, SCORES, Y),
    "ResidualFitter": (lambda X, r: oa.ResidualFitter(X).fit(r).predict(X), X, SCORES),
    **{
        name: (
            getattr(metrics, name),
            Y,
            Y[::-1] if name.endswith(("f1", "hamming_loss")) else SCORES,
        )
        for name in metrics.__all__
    },
    "f1_score": (partial(metrics.f1_score, average="macro"), Y, Y[::-1]),
    "precision_at_k": (partial(metrics.precision_at_k, k=2), Y, SCORES),
    **{
        kind.__name__: (one_duel(kind), X[0], X[1])
        for kind in (oa.DL2M, oa.LinearThompson, oa.PreferenceGP, oa.RandomChallenger)
    },
}
KINDS = {
    "list": np.ndarray.tolist,
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
    "int16": np.int16,
    "float32": np.float32,
    "big-endian": lambda a: a.astype(">f8"),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a[::-1], 2, axis=0)[::-2],
    "sparse": lambda a: sparse.csc_matrix(a) if a.ndim == 2 else a,
}
every_call = pytest.mark.parametrize("name", CALLS)


def test_every_kernel_has_a_call():
    assert set(kernels.__all__) <= set(CALLS)


@every_call
def test_every_kind_of_input_gives_the_same_result_and_is_not_changed(name):
    function, *arguments = CALLS[name]
    copies = [argument.copy() for argument in arguments]
    expected = function(*copies)
    assert all(map(np.array_equal, copies, arguments))
    for kind, convert in KINDS.items():
        if kind == "sparse" and name in ("ndcg_score", "roc_auc_score"):
            continue  # refused, as by scikit-learn
        assert_allclose(function(*map(convert, arguments)), expected, atol=1e-6, err_msg=kind)


JUNK = st.one_of(
    st.sampled_from([None, "text", b"12", 3, np.nan, {}, [[1], [1, 2]], [None], object()]),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=5)),
)


@every_call
@pytest.mark.filterwarnings("ignore:precision is lost")
@given(position=st.integers(0, 3), junk=JUNK)
def test_junk_gets_a_value_or_type_error_or_a_finite_result(name, position, junk):
    function, *arguments = CALLS[name]
    arguments[position % len(arguments)] = junk
    try:
        result = function(*arguments)
    except (ValueError, TypeError):
        return
    assert np.isfinite(result).all()


def call_all(_=None):
    return [function(*arguments) for function, *arguments in CALLS.values()]


def check_all(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result, wanted)


def test_from_threads():
    expected = call_all()
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(call_all, range(16)):
            check_all(results, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork():
    expected = call_all()
    process = multiprocessing.get_context("fork").Process(
        target=lambda: check_all(call_all(), expected)
    )
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.parametrize("kind", [oa.DL2M, oa.LinearThompson, oa.PreferenceGP, oa.RandomChallenger])
def test_a_sampler_shared_by_threads_loses_no_answer(kind):
    sampler = kind(oa.Simplex(3), random_state=0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sampler.tell(*sampler.ask(), 1), range(40)))
    assert sampler.n_answers == 40
    assert sampler.domain.contains(sampler.recommend())


def test_kernels_measures_and_samplers_do_not_import_scikit_learn():
    script = """
import sys, objadapt as oa, objadapt.kernels, objadapt.metrics
oa.metrics.ranking_loss([[0, 1]], [[0.1, 0.2]])
for kind in oa.DL2M, oa.LinearThompson, oa.PreferenceGP, oa.RandomChallenger:
    sampler = kind(oa.Simplex(2))
    sampler.tell(*sampler.ask(), 1)
    sampler.recommend()
print("sklearn" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_the_stub_for_editors_lists_the_lazy_names():
    stub = ast.parse(Path(oa.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    names = sorted(alias.name for node in imports for alias in node.names)
    assert names == sorted([*oa.__all__, "integrations"])  # a star import must not need Optuna
    assert all(getattr(oa, name).__doc__ for name in oa.__all__)
