"""Features as bin numbers, worked out once for all the trees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from objadapt._core.trees import binning
from objadapt._core.trees.tree_growth import PANEL
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.boosting._weak import FeatureMatrix, slices

_SAMPLE = 200_000  # rows enough to place 255 quantiles
_PROBE = 1000  # rows enough to estimate the share of non-zeros
_SLICE = 2**18  # values to a call of a kernel
_SPARSE_BELOW = 0.15  # the share of non-zeros under which skipping the zeros pays


@dataclass
class Bins:
    """The bins of X's column ``columns[j]`` end at ``edges[offsets[j]:offsets[j + 1]]``."""

    columns: IndexArray
    edges: FloatArray
    offsets: IndexArray
    categorical: NDArray[np.uint8] | None = field(default=None, kw_only=True)


@dataclass
class DenseBins(Bins):
    """Each value's bin, twice: histograms read whole rows, and a split reads one column."""

    sparse: ClassVar[bool] = False
    by_row: NDArray[np.uint8]
    by_column: NDArray[np.uint8]


@dataclass
class SparseBins(Bins):
    """The bins of the stored entries, in CSR order, and the bin of each feature's zeros."""

    sparse: ClassVar[bool] = True
    indptr: IndexArray
    entries: NDArray[np.int32]
    zero_bins: NDArray[np.int32]


def bin_features(
    X: FeatureMatrix,
    weight: FloatArray,
    min_weight: float,
    max_bins: int,
    categorical: Sequence[int],
    team: Team,
) -> Bins:
    """Bin `X`. The two layouts give the same trees, so the choice is one of speed and memory.

    The `categorical` columns, of a dense X, hold codes from 0 to 253, or NaN. Each gets a bin.
    """
    if not sparse.issparse(X):
        probe = X[:: max(len(X) // _PROBE, 1)]
        if len(categorical) or np.count_nonzero(probe) >= _SPARSE_BELOW * probe.size:
            return _bin_dense(X, max_bins, categorical, team)
        X = sparse.csr_array(X)
    # A column with too few entries to fill a leaf can never be split; text has thousands.
    mass = np.bincount(X.indices, np.repeat(weight, np.diff(X.indptr)), X.shape[1])
    columns = np.flatnonzero(mass >= 0.999 * min_weight)  # with room for rounding
    if not len(columns):
        return _bin_dense(np.zeros((X.shape[0], 1)), max_bins, (), team)
    return _bin_sparse(X[:, columns], columns, max_bins)


def _sample(n_rows: int) -> slice | IndexArray:
    """Choose the rows that place the edges; the same ones whatever `random_state` is."""
    if n_rows <= _SAMPLE:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLE, replace=False))


def _joined(found: list[tuple[FloatArray, IndexArray]]) -> tuple[FloatArray, IndexArray]:
    edges, sizes = zip(*found, strict=True)
    return np.concatenate(edges), np.concatenate([[0], *sizes]).cumsum(dtype=np.intp)


def _bin_dense(X: FloatArray, max_bins: int, categorical: Sequence[int], team: Team) -> DenseBins:
    (n, d), sampled = X.shape, X[_sample(len(X))]
    if len(sampled) < n:  # the extremes keep a flag that is too rare for the sample
        sampled = np.vstack([sampled, *team.map(lambda f: f.reduce(X), [np.fmin, np.fmax])])
    n_sampled, is_category = len(sampled), np.zeros(d, np.uint8)
    is_category[list(categorical)] = True

    def find_edges(features: slice) -> tuple[FloatArray, IndexArray]:
        values = sampled[:, features].T.copy()
        starts = np.arange(len(values) + 1, dtype=np.intp) * n_sampled
        return binning.find_edges(values.ravel(), starts, n_sampled, max_bins)

    edges, offsets = _joined(
        team.map(find_edges, slices(d, max(_SLICE / n_sampled, min(d / 4, PANEL))))
    )
    if len(categorical):
        parts = np.split(edges, offsets[1:-1])
        for j in categorical:
            parts[j] = np.r_[: np.fmax.reduce(X[:, j], initial=0), np.inf, np.inf]
        edges, offsets = _joined([(part, np.array([len(part)])) for part in parts])
    by_row, by_column = np.zeros((n, d + -d % PANEL), np.uint8), np.empty((d, n), np.uint8)
    team.map(
        lambda rows: binning.code_dense(
            X, edges, offsets, by_row, by_column, rows.start, rows.stop
        ),
        slices(n, _SLICE / d),
    )
    return DenseBins(np.arange(d), edges, offsets, by_row, by_column, categorical=is_category)


def _bin_sparse(X: FeatureMatrix, columns: IndexArray, max_bins: int) -> SparseBins:
    n, d = X.shape
    X.sort_indices()
    sampled = X[_sample(n)]
    if sampled.shape[0] < n:
        extremes = np.zeros((2, d))
        for row, extreme in zip(extremes, (np.fmin, np.fmax), strict=True):
            row[np.bincount(X.indices, minlength=d) == n] = np.nan  # such a column has no zero
            extreme.at(row, X.indices, X.data)
        sampled = sparse.vstack([sampled, sparse.csr_array(extremes)])
    sampled = sampled.tocsc()
    found = []
    for features in slices(d, _SLICE * d / max(sampled.nnz, 1)):
        part = sampled[:, features]
        starts = part.indptr.astype(np.intp)
        found.append(binning.find_edges(part.data, starts, part.shape[0], max_bins))
    edges, offsets = _joined(found)
    entries = [
        binning.code_entries(X.data[part], X.indices[part].astype(np.intp), edges, offsets)
        for part in slices(X.nnz, 16 * _SLICE)
    ]
    zero_bins = binning.code_entries(np.zeros(d), np.arange(d, dtype=np.intp), edges, offsets)
    indptr = X.indptr.astype(np.intp)
    return SparseBins(columns, edges, offsets, indptr, np.concatenate(entries), zero_bins)
