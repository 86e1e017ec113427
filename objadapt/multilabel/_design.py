"""The matrix Φ of prepared features, and its products with coefficients in stripes."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from objadapt._core.rankers import stripes
from objadapt._core.rankers.margin import LANES
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray

Array = NDArray[Any]  # float32 or float64

# BLAS always gets the same blocks, so that its rounding does not depend on the number of threads.
_ROW_BLOCK, _COLUMN_BLOCK = 1024, 256
_CHUNK_ROWS, _CHUNK_ENTRIES = 4096, 1 << 16  # at least
_FEW_STRIPES = 3
_ALONE = Team(1)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no row of a stripe straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def to_stripes(matrix: Array, dtype: DTypeLike, intercept: Array | None = None) -> Array:
    """Return a (columns, labels) matrix as (stripes, columns, 16), padded with zeros.

    `intercept` is appended as the coefficients of one more column.
    """
    size, (whole, rest) = len(matrix), divmod(matrix.shape[1], LANES)
    result = aligned_zeros((whole + bool(rest), size + (intercept is not None), LANES), dtype)
    result[:whole, :size] = matrix[:, : whole * LANES].reshape(size, whole, LANES).swapaxes(0, 1)
    result[whole:, :size, :rest] = matrix[:, whole * LANES :]
    if intercept is not None:
        result[:, size:] = to_stripes(intercept[None], dtype)
    return result


def from_stripes(coef: Array) -> Array:
    """Return (stripes, columns, 16) coefficients as a (columns, padded labels) matrix."""
    return coef.swapaxes(0, 1).reshape(coef.shape[1], len(coef) * LANES)


class DesignMatrix:
    """Φ = [sparse − mean, 1, dense], in float32 or float64. Either block may have no columns."""

    def __init__(self, sparse: Any, mean: FloatArray, dense: FloatArray, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.n_rows, self.n_columns = len(dense), len(mean) + 1 + dense.shape[1]
        self.ones_column = len(mean)
        self.n_entries = sparse.nnz + self.n_rows + dense.size
        self._sparse = stripes.Design(sparse.indptr, sparse.indices, sparse.data, mean, dtype)
        self._sparse_cost = (sparse.nnz + 4 * self.n_rows) * LANES
        self._dense = np.ascontiguousarray(dense, dtype)

    def forward(self, coef: Array, scores: Array, team: Team) -> None:
        """Write Φ @ coef to `scores`."""
        product = partial(stripes.forward, self._sparse, coef, scores)
        team.share(product, len(coef), self._sparse_cost * len(coef))
        if not self._dense.size:
            return
        matrix = from_stripes(coef[:, self.ones_column + 1 :])

        def add_rows(start: int, stop: int) -> None:
            for block in _blocks(start, stop, _ROW_BLOCK):
                scores[block] += self._dense[block] @ matrix

        team.share(add_rows, -(-self.n_rows // _ROW_BLOCK), self._dense.size * scores.shape[1] / 2)

    def backward(self, slopes: Array, out: Array, team: Team) -> None:
        """Write Φᵀ @ slopes to `out`, in stripes."""
        product = partial(stripes.backward, self._sparse, slopes, out)
        team.share(product, len(out), self._sparse_cost * len(out))
        if not self._dense.size:
            return
        tail = out[:, self.ones_column + 1 :].swapaxes(0, 1)

        def write_columns(start: int, stop: int) -> None:
            for block in _blocks(start, stop, _COLUMN_BLOCK):
                tail[block] = (self._dense[:, block].T @ slopes).reshape(-1, len(out), LANES)

        cost = self._dense.size * slopes.shape[1] / 2
        team.share(write_columns, -(-len(tail) // _COLUMN_BLOCK), cost)


class ChunkedDesign:
    """A `DesignMatrix` in chunks of rows, which threads share where the stripes are too few."""

    def __init__(self, chunks: list[tuple[slice, DesignMatrix]]) -> None:
        self._chunks, first = chunks, chunks[0][1]
        self.dtype, self.n_columns, self.ones_column = (
            first.dtype,
            first.n_columns,
            first.ones_column,
        )
        self.n_rows = sum(part.n_rows for _, part in chunks)
        self.n_entries = sum(part.n_entries for _, part in chunks)

    def forward(self, coef: Array, scores: Array, team: Team) -> None:
        """Write Φ @ coef to `scores`."""
        team.map(lambda chunk: chunk[1].forward(coef, scores[chunk[0]], _ALONE), self._chunks)

    def backward(self, slopes: Array, out: Array, team: Team) -> None:
        """Write Φᵀ @ slopes to `out`, in stripes."""

        def product(chunk: tuple[slice, DesignMatrix]) -> Array:
            chunk[1].backward(slopes[chunk[0]], part := np.empty_like(out), _ALONE)
            return part

        np.sum(team.map(product, self._chunks), axis=0, out=out)


AnyDesign = DesignMatrix | ChunkedDesign


def design_for(
    sparse: Any, mean: FloatArray, dense: FloatArray, dtype: DTypeLike, n_labels: int
) -> AnyDesign:
    """Return Φ in the form that threads can share. The form never depends on their number."""
    n, d, entries = len(dense), len(mean) + dense.shape[1], sparse.nnz + dense.size
    count = min(n // _CHUNK_ROWS, entries // max(_CHUNK_ENTRIES, 32 * d), 16)
    if count < 2 or n_labels > _FEW_STRIPES * LANES:
        return DesignMatrix(sparse, mean, dense, dtype)
    cuts = [slice(n * i // count, n * (i + 1) // count) for i in range(count)]
    return ChunkedDesign([(c, DesignMatrix(sparse[c], mean, dense[c], dtype)) for c in cuts])


def _blocks(start: int, stop: int, size: int) -> list[slice]:
    return [slice(i * size, (i + 1) * size) for i in range(start, stop)]
