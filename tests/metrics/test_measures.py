import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.measures import TWINS
from scipy import sparse
from sklearn import metrics as peer

from objadapt import metrics
from objadapt._core.measures import measures as kernel
from objadapt.metrics.by_name import MEASURES

DROP_INS = ["label_ranking_loss", "coverage_error", "label_ranking_average_precision_score"]
ELSEWHERE = ("f1_score", "ndcg_score", "roc_auc_score", "precision_at_k")  # test_deferring.py
OF_TWO_TABLES = [name for name in metrics.__all__ if name not in ELSEWHERE]
OF_LABELS = [name for name in OF_TWO_TABLES if name not in ("r2", "rmse")]
BIGGEST = np.finfo(float).max
SCORES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: rng.integers(-2, 3, shape) * 1.0,
    "constant": lambda rng, shape: np.full(shape, 0.3),
    "skewed": lambda rng, shape: np.exp(40 * rng.normal(size=shape)),
    "adjacent": lambda rng, shape: 1 + rng.integers(0, 50, shape) * np.finfo(float).eps,
    "tiny": lambda rng, shape: rng.integers(-9, 9, shape) * 5e-324,
    "extreme": lambda rng, shape: rng.choice([-BIGGEST, -1, -0.0, 0, 1, BIGGEST], shape),
}


def problem(seed=0, shape=(30, 9), density=0.3, scores="normal"):
    rng = np.random.default_rng(seed)
    return (rng.random(shape) < density) * 1.0, SCORES[scores](rng, shape), rng


def answer(name, S):
    return (S > 0) * 1.0 if name in MEASURES and MEASURES[name].needs_labels else S


problems = st.builds(
    problem,
    st.integers(0, 10**6),
    st.sampled_from([(1, 2), (7, 3), (12, 19), (150, 5), (3, 140), (2, 600)]),
    st.sampled_from([0, 0.02, 0.3, 0.9, 1]),
    st.sampled_from(list(SCORES)),
)


@pytest.mark.parametrize("name", MEASURES)
@given(problems, st.sampled_from([0, 0.3]), st.booleans())
def test_a_measure_equals_its_definition(name, case, missing, weighted):
    Y, S, rng = case
    Y[rng.random(Y.shape) < missing] = np.nan
    w = np.r_[1.5, rng.integers(0, 4, len(Y) - 1)] if weighted else None
    expected = TWINS[name](Y, answer(name, S), np.ones(len(Y)) if w is None else w)
    if np.isnan(expected):
        with pytest.raises(ValueError, match=f"{name} is undefined"):
            getattr(metrics, name)(Y, answer(name, S), sample_weight=w)
    else:
        value = getattr(metrics, name)(Y, answer(name, S), sample_weight=w)
        assert type(value) is float
        assert value == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("name", ["ranking_loss", "average_precision", "instance_auc"])
def test_rows_with_many_positives(name, scores):
    Y, S, _ = problem(1, (3, 700), 0.5, scores)
    assert getattr(metrics, name)(Y, S) == pytest.approx(TWINS[name](Y, S, np.ones(3)), abs=1e-12)


@pytest.mark.parametrize("scores", SCORES)
def test_micro_auc_by_sorting(scores, monkeypatch):
    monkeypatch.setattr("objadapt.metrics._ranking._MANY_POSITIVES", 0)
    Y, S, rng = problem(4, scores=scores)
    Y[rng.random(Y.shape) < 0.2] = np.nan
    assert metrics.micro_auc(Y, S) == pytest.approx(TWINS["micro_auc"](Y, S, np.ones(30)))
    with pytest.raises(ValueError, match="undefined"):
        metrics.micro_auc(np.ones_like(Y), S)
    with pytest.raises(ValueError, match="scores contains NaN"):
        metrics.micro_auc(Y, Y)


def test_known_answers():
    Y = [[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, np.nan, 0]]
    S = [[0.9, 0.5, 0.5, 0.1], [0.1, 0.2, 0.3, 0.4], [0.7, 0.7, 0.9, 0.1]]
    assert metrics.ranking_loss(Y, S) == (1 / 4 + 1 / 2) / 2
    assert metrics.coverage(Y, S) == (2 + 1) / 2
    assert metrics.average_precision(Y, S) == pytest.approx(((1 + 2 / 3) / 2 + 1 / 2) / 2)
    assert metrics.one_error(Y, S) == 1 / 2
    assert metrics.instance_auc(Y, S) == (7 / 8 + 3 / 4) / 2


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_auc_and_f1_equal_scikit_learns_where_all_is_defined(average):
    Y, S, rng = problem(2, (900, 37), 0.2)
    S, w = (S + Y).round(2), rng.random(900)
    for weights in (None, w):
        auc = peer.roc_auc_score(Y, S, average=average, sample_weight=weights)
        f1 = peer.f1_score(Y, S > 1, average=average, sample_weight=weights)
        ours = getattr(metrics, f"{average}_auc")(Y, S, sample_weight=weights)
        assert ours == pytest.approx(auc, abs=1e-12)
        ours = getattr(metrics, f"{average}_f1")(Y, S > 1, sample_weight=weights)
        assert ours == pytest.approx(f1, abs=1e-12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", DROP_INS)
@given(problems, st.sampled_from([None, 0, -0.2]))
def test_a_drop_in_equals_scikit_learn(name, case, lowest_weight):
    Y, S, rng = case
    Y, S = Y[:20], S[:20]
    w = None if lowest_weight is None else rng.uniform(lowest_weight, 1, len(Y))
    # The same order: old SciPy takes a sum that overflows for a sign of NaN.
    expected = getattr(peer, name)(Y, S.clip(-1e300, 1e300), sample_weight=w)
    assert getattr(metrics, name)(Y, S, sample_weight=w) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", DROP_INS)
def test_a_drop_in_on_bibtex_sized_input_with_every_edge_case(name):
    Y, S, rng = problem(3, (1479, 159), 0.015)
    Y[0], Y[1], S[2] = 0, 1, 0
    S, w = S.round(1), rng.random(len(Y))
    expected = getattr(peer, name)(y_true=Y, y_score=S, sample_weight=w)
    for y in (Y, sparse.csr_matrix(Y)):
        value = getattr(metrics, name)(y_true=y, y_score=S, sample_weight=w)
        assert value == pytest.approx(expected, rel=1e-12)


def test_one_column():
    y, s = [[1], [0], [1], [0]], [[0.5], [0.6], [0.7], [0.1]]
    expected = peer.label_ranking_average_precision_score(y, s)
    assert metrics.label_ranking_average_precision_score(y, s) == expected
    assert metrics.macro_auc(np.ravel(y), np.ravel(s)) == metrics.macro_auc(y, s) == 0.75
    with pytest.raises(ValueError, match="y_true is 1-D"):
        metrics.label_ranking_loss(np.ravel(y), np.ravel(s))


def unaligned(a):
    copy = np.empty(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    copy[:] = a
    return copy


def with_stored_zeros(a):
    matrix = sparse.csr_array(np.ones(a.shape))
    matrix.data[:] = a.ravel()
    return matrix


CONTAINERS = [
    np.ndarray.tolist,
    np.asfortranarray,
    pd.DataFrame,
    sparse.coo_array,
    sparse.csc_matrix,
    unaligned,
    with_stored_zeros,
    lambda a: pd.DataFrame(a).convert_dtypes(),
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    lambda a: np.broadcast_to(a, a.shape),
    *(lambda a, t=t: a.astype(t) for t in ("i1", "i4", "i8", "f2", "f4", ">f8", "O")),
]


@pytest.mark.parametrize("name", OF_TWO_TABLES)
def test_every_container_gives_the_same_value(name):
    Y, S, _ = problem(scores="tied")
    function, S = getattr(metrics, name), answer(name, S)
    expected = function(Y, S)
    assert [function(wrap(Y), wrap(S)) for wrap in CONTAINERS] == [expected] * len(CONTAINERS)
    assert function(Y.astype(bool), S) == function(Y.astype("u8"), S) == expected


@pytest.mark.parametrize("name", OF_LABELS)
@pytest.mark.parametrize("bad", [2, -1, 0.5, np.inf, 256])
@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_other_labels_raise(name, bad, wrap):
    Y, S, _ = problem()
    Y = Y.astype(np.min_scalar_type(bad) if isinstance(bad, int) else float)
    Y[4, 2] = bad
    with pytest.raises(ValueError, match=r"^(Y|y_true) .* at \[4, 2\]"):
        getattr(metrics, name)(wrap(Y), answer(name, S))


@pytest.mark.parametrize("name", OF_LABELS)
def test_bad_answers_shapes_and_weights_raise(name):
    Y, S, _ = problem()
    function, S = getattr(metrics, name), answer(name, S)
    with pytest.raises(ValueError, match=r"has shape \(30, 9\) but .* \(9, 30\)"):
        function(Y, S.T)
    with pytest.raises(ValueError, match="not be empty"):
        function(Y[:0], S[:0])
    with pytest.raises(TypeError, match="real numbers"):
        function(Y.astype(str), S)
    for weights in (np.ones(3), np.zeros(30), np.full(30, np.nan)):
        with pytest.raises(ValueError, match="sample_weight"):
            function(Y, S, sample_weight=weights)
    Y[29] = 0  # even in a row that is left out
    for S[29, 8] in (np.nan, np.inf, -np.inf):
        with pytest.raises(ValueError, match=r"^(scores|labels|y_score) .* at \[29, 8\]"):
            function(Y, S)


@pytest.mark.parametrize("name", DROP_INS)
def test_a_drop_in_refuses_nan_targets(name):
    with pytest.raises(ValueError, match="y_true holds NaN"):
        getattr(metrics, name)([[1, np.nan]], [[1, 2]])


def test_the_kernels_check_shapes():
    codes, scores = np.zeros((3, 2), np.uint8), np.zeros((3, 2))
    for call in (
        lambda: kernel.by_row("auc", codes, scores[:2]),
        lambda: kernel.auc_by_column(codes, scores, np.ones(2)),
        lambda: kernel.auc(codes.ravel(), scores[0], None),
        lambda: kernel.confusion_by_row(codes, codes[:1]),
        lambda: kernel.confusion_by_column(codes, codes, np.ones(1)),
        lambda: kernel.encode(scores.ravel(), codes[0]),
    ):
        with pytest.raises(ValueError, match="must have one"):
            call()


def test_the_measures_do_not_import_scikit_learn():
    code = (
        "import sys; from objadapt import metrics; metrics.coverage([[0, 1]], [[1, 2]]);"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
