"""Matrix completion, the case X = I: a row observed at O is B[:, O] (B[O, O] + alpha I)⁻¹ y_O.

B is A⁻¹. The matrices here are CSR arrays that store the observed entries. C holds each row's
(B[O, O] + alpha I)⁻¹ y_O, so that the completed matrix is C B, and it is never formed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from objadapt._utils.progress import progress_bar
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._penalties import Blocks, LowRank, Matrix, Penalty, Unknown
from objadapt.multitask._solvers.learned import (
    SMOOTHING,
    Step,
    alternate,
    eliminated_penalty,
    kappa,
    other_side,
)
from objadapt.multitask._solvers.linalg import warn_unconverged

Covariance = Blocks | Matrix | LowRank

_CHUNK_VALUES = 1 << 18  # a batch of small systems stays in the cache
_KNOWN_SPREAD, _UNLIKE = 10, 5.0  # entries that show a spread; a ratio of spreads
_BIAS_ROUNDS = 40  # of EM; a fixed count, since the biases need few digits
# With a limited rank the objective falls slowly at the end, where predictions no longer change.
_LOW_RANK_TOL = 5e-5


@storable("CompletionBiases")
class Biases(NamedTuple):
    """Each column's level, and the penalty that shrinks a row's own."""

    columns: FloatArray
    row_penalty: float

    def removed(self, Y: Any) -> tuple[Any, FloatArray]:
        """Return `Y` without its biases, and those of its rows."""
        counts, values = np.diff(Y.indptr), Y.data - self.columns[Y.indices]
        row = np.repeat(np.arange(len(counts)), counts)
        levels = np.bincount(row, values, len(counts)) / (counts + self.row_penalty)
        return _with_values(Y, values - levels[row]), levels


def column_units(Y: Any, weight: FloatArray) -> FloatArray | None:
    """Return the columns' means and spreads, if they are too unlike to be ratings on one scale."""
    w, T = weight.repeat(np.diff(Y.indptr)), Y.shape[1]
    total = np.bincount(Y.indices, w, T).clip(min=1e-300)
    mean = np.bincount(Y.indices, w * Y.data, T) / total
    spread = np.sqrt(np.bincount(Y.indices, w * np.square(Y.data - mean[Y.indices]), T) / total)
    varies = spread > 1e-12 * np.abs(mean)
    known = spread[varies & (np.bincount(Y.indices, minlength=T) >= _KNOWN_SPREAD)]
    if not len(known) or np.divide(*np.quantile(known, [0.95, 0.05], method="nearest")) < _UNLIKE:
        return None
    return np.array([mean, np.where(varies, spread, 1e-12 * np.abs(mean) + 1e-300)])


def standardised(Y: Any, units: FloatArray) -> Any:
    """Return `Y` in units of its columns' spreads."""
    mean, spread = units[:, Y.indices]
    return _with_values(Y, ((Y.data - mean) / spread).clip(-1e3, 1e3))


def fit_biases(Y: Any, weight: FloatArray) -> Biases:
    """Fit a mean and a bias for each row and column. EM shrinks them as far as their spreads say.

    A row counts as `weight` copies of itself.
    """
    in_row, column = np.diff(Y.indptr), Y.indices
    row = np.repeat(np.arange(len(in_row)), in_row)
    w = weight[row]
    in_column, mean = np.bincount(column, w, Y.shape[1]), np.average(Y.data, weights=w)
    rows, columns = np.zeros(Y.shape[0]), np.zeros(Y.shape[1])
    row_penalty = column_penalty = 1.0
    noise = variance = np.average(np.square(Y.data - mean), weights=w)
    for _ in range(_BIAS_ROUNDS if variance else 0):
        # Each bias has the posterior variance noise * ratio.
        column_ratio, row_ratio = 1 / (in_column + column_penalty), 1 / (in_row + row_penalty)
        columns = column_ratio * np.bincount(column, w * (Y.data - mean - rows[row]), Y.shape[1])
        rows = row_ratio * np.bincount(row, Y.data - mean - columns[column], Y.shape[0])
        residual = Y.data - rows[row] - columns[column]
        mean = np.average(residual, weights=w)
        column_spread = np.average(columns**2 + noise * column_ratio, weights=in_column > 0)
        row_spread = np.average(rows**2 + noise * row_ratio, weights=weight * (in_row > 0))
        ratio = in_column @ column_ratio + (weight * in_row) @ row_ratio
        noise = max((w @ np.square(residual - mean) + noise * ratio) / w.sum(), 1e-14 * variance)
        column_penalty, row_penalty = noise / column_spread, noise / row_spread
    return Biases(mean + columns, float(row_penalty))


def covariance(penalty: Penalty) -> Covariance:
    """Return B = A⁻¹. What A leaves free gets a variance so large that it might as well be."""
    if isinstance(penalty, LowRank) and len(penalty.values) < penalty.n_tasks:
        return LowRank(penalty.vectors, 1 / penalty.values, 1 / penalty.rest)
    if not penalty.singular:
        return penalty.inverse()
    least = 1e-8 * (penalty.diagonal().max() or 1.0)
    if isinstance(penalty, Blocks):
        return Blocks(penalty.group, penalty.spread, penalty.common.clip(min=least)).inverse()
    return Matrix(penalty.dense() + least * np.eye(penalty.n_tasks)).inverse()


def solve_rows(Y: Any, B: Covariance, alpha: float) -> Any:
    """Return C. Rows with equally many entries are solved together."""
    c, T = np.empty(Y.nnz), B.n_tasks
    mostly_seen = isinstance(B, Matrix) and np.diff(Y.indptr).max() > T / 2
    precision = linalg.inv(B.dense() + alpha * np.eye(T)) if mostly_seen else None
    for entries in _batches(Y.indptr, len(B.values) if isinstance(B, LowRank) else 0):
        seen, y, k = Y.indices[entries], Y.data[entries], entries.shape[1]
        if precision is not None and k > T / 2:
            c[entries] = _solve_by_the_missing(precision, seen, y)
        elif isinstance(B, LowRank):
            factor = B.vectors[seen] * np.sqrt((B.values - B.rest).clip(min=0))
            c[entries] = _solve_low_rank(factor, B.rest + alpha, y)
        else:
            c[entries] = _solved(
                B.entries(seen[:, :, None], seen[:, None, :]) + alpha * np.eye(k), y
            )
    return _with_values(Y, c)


def _batches(indptr: IndexArray, rank: int) -> Iterator[IndexArray]:
    """Yield arrays of entry numbers, with one row for each of some rows of one length."""
    counts = np.diff(indptr)
    order = np.argsort(counts, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
        if k := int(counts[rows[0]]):
            step = max(_CHUNK_VALUES // (k * (rank or k)), 1)
            for first in range(0, len(rows), step):
                yield indptr[rows[first : first + step], None] + np.arange(k)


def _solved(matrices: FloatArray, vectors: FloatArray) -> Any:
    return np.linalg.solve(matrices, vectors[:, :, None])[:, :, 0]


def _solve_low_rank(F: FloatArray, shift: float, y: FloatArray) -> FloatArray:
    """Solve (F Fᵀ + shift I) c = y on the smaller side of each F."""
    (_, k, rank), Ft = F.shape, F.transpose(0, 2, 1)
    if k <= rank:
        return _solved(F @ Ft + shift * np.eye(k), y)
    inner = np.linalg.solve(Ft @ F + shift * np.eye(rank), Ft @ y[:, :, None])
    return (y - (F @ inner)[:, :, 0]) / shift


def _solve_by_the_missing(P: FloatArray, seen: IndexArray, y: FloatArray) -> FloatArray:
    """With P = (B + alpha I)⁻¹, c is P y for the y whose missing values make c vanish there."""
    rows, full = np.arange(len(y))[:, None], np.full((len(y), len(P)), np.nan)
    full[rows, seen] = y
    missing = np.nonzero(np.isnan(full))[1].reshape(len(y), -1)
    full[rows, missing] = 0
    full[rows, missing] = -_solved(
        P[missing[:, :, None], missing[:, None, :]], (full @ P)[rows, missing]
    )
    return (full @ P)[rows, seen]


def _with_values(Y: Any, values: FloatArray) -> Any:
    return sparse.csr_array((values, Y.indices, Y.indptr), shape=Y.shape)


def learn_in_full(
    Y: Any, unknown: Unknown, alpha: float, verbose: bool
) -> tuple[LowRank, list[float]]:
    """Return the best A, and the objective after each round."""
    n, T = Y.shape
    if n < T:  # alternate on the smaller side; the completed matrix is then smaller than A
        flipped = sparse.csr_array(Y.T)
        D, curve = learn_in_full(flipped, unknown, alpha, verbose)
        B = D.inverse()
        vectors = linalg.svd(
            B.apply(solve_rows(flipped, B, alpha).toarray().T), full_matrices=False
        )[2]
        return other_side(D, vectors.T, unknown), curve

    def w_step(A: Penalty, _: None = None) -> Step[None]:
        B = A.inverse()
        C, gram, step = solve_rows(Y, B, alpha), np.zeros((T, T)), _CHUNK_VALUES // T + 1
        for first in range(0, n, step):
            W = B.apply(C[first : first + step].toarray().T)
            gram += W @ W.T
        return Step(None, alpha**2 * float(C.data @ C.data), gram)  # the residuals are alpha C

    return alternate(w_step, w_step(Blocks.one_group(T)), unknown, alpha, verbose)[1:]


def learn_with_rank(
    Y: Any, unknown: Unknown, alpha: float, rank: int, verbose: bool
) -> tuple[LowRank, list[float]]:
    """Do as `learn_in_full` among the A whose eigenvalues are equal but for `rank` of them.

    The best such A follows the leading eigenvectors of WᵀW and the mean of its other eigenvalues.
    Each round improves those vectors by one step of subspace iteration, so no matrix is T x T.
    """
    T, k, exponent = Y.shape[1], kappa(unknown, alpha), 1 / (unknown.power + 1)
    vectors = linalg.qr(np.random.default_rng(0).normal(size=(T, rank)), mode="economic")[0]
    B = LowRank(vectors, np.ones(rank), 1.0)
    curve: list[float] = []
    eps = max(SMOOTHING * float(Y.data @ Y.data) / T, 1e-200)
    with progress_bar(None, "learning the coupling", verbose, unit="round") as bar:
        for _ in range(unknown.max_iter):
            C = solve_rows(Y, B, alpha)
            values, vectors, rest = _leading_spectrum(C, B, 1 if curve else 5)
            roots = (np.append(np.maximum(values, rest), np.full(T - rank, rest)) + eps) ** exponent
            objective = alpha**2 * float(C.data @ C.data) + eliminated_penalty(
                unknown, alpha, roots
            )
            bar.update()
            if curve and not objective < curve[-1]:
                break
            B = LowRank(vectors, roots[:rank] / k, float(roots[-1] / k))
            curve.append(objective)
            if (
                len(curve) > 1
                and curve[-2] - objective <= max(unknown.tol, _LOW_RANK_TOL) * objective
            ):
                break
        else:
            warn_unconverged("the search for the coupling", "raise Learned's max_iter or tol")
    return LowRank(B.vectors, 1 / B.values, 1 / B.rest), curve


def _leading_spectrum(C: Any, B: LowRank, n_steps: int) -> tuple[FloatArray, FloatArray, float]:
    """Return better leading eigenpairs of WᵀW than B's, for W = C B, and the mean of the others."""
    (T, rank), vectors = B.vectors.shape, B.vectors

    def gram_times(V: FloatArray) -> FloatArray:
        return B.apply(C.T @ (C @ B.apply(V)))

    for _ in range(n_steps):
        basis = linalg.qr(np.hstack([vectors, gram_times(vectors)]), mode="economic")[0]
        values, rotation = linalg.eigh(basis.T @ gram_times(basis))
        values, vectors = values[-rank:], basis @ rotation[:, -rank:]
    along = np.square(C @ B.vectors).sum(axis=0)
    trace = B.rest**2 * (C.data @ C.data) + along @ (B.values**2 - B.rest**2)
    return values, vectors, max(trace - values.sum(), 0) / (T - rank)
