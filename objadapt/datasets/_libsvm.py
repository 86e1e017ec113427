"""The LIBSVM (svmlight) format, through scikit-learn's reader."""

import io
import re
from typing import Any, NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.datasets import _limits
from objadapt.datasets.table import Table
from objadapt.datasets.words import shown

_SIZES = re.compile(rb"[ \t]*([0-9]{1,18}) +([0-9]{1,18}) +([0-9]{1,18})[ \t]*\n")
_SPACED_LABELS = re.compile(rb"(?m)^[ \t]*+[0-9]++(?:[ \t]*+,[ \t]*+[0-9]++(?![0-9.]*:))++,?")
_SPACED_COMMA = re.compile(rb",(?:[ \t]|(?<=[ \t],))")
_LABEL_LIST = re.compile(rb"(?m)^[ \t]*+[0-9]++(?:[ \t]*+,|:)")  # several labels, or none
_ENTRIES = re.compile(rb"(?<!\S)[0-9]{1,18}:[^\s#]++(?:[ \t]++[0-9]{1,18}:[^\s#]++)++")
_PART_BYTES = 1 << 21  # between two looks for Ctrl-C


class _LibsvmRows(NamedTuple):
    X: Any
    labels: FloatArray
    counts: IndexArray  # of each row's labels


def read_libsvm(source: str, text: bytes, *, multilabel: bool = False) -> Table:
    """Read the targets into the first columns, and name each feature by its index in the file.

    A row has one number as its target, or, if any row has several or none, a list of labels.
    """
    from scipy import sparse

    sizes = _SIZES.match(text)  # rows, features, labels: the extreme-classification files
    if sizes:
        _limits.check_columns(source, int(sizes[2]) + int(sizes[3]))
        text = text[sizes.end() - 1 :]
    multilabel = multilabel or bool(sizes or _LABEL_LIST.search(text))
    if multilabel and _SPACED_COMMA.search(text):
        text = _SPACED_LABELS.sub(lambda m: b"".join(m[0].split()).rstrip(b","), text)
    X, y, counts = _read_parts(source, text, multilabel)
    if sizes and int(sizes[1]) != X.shape[0]:
        raise ValueError(
            f"{source}, line 1: it promises {int(sizes[1]):,} rows and has {X.shape[0]:,}; "
            "is the file cut off?"
        )
    Y, names = _label_columns(y, counts, sizes) if multilabel else (np.c_[y], ["target"])
    first = 0 if sizes or not X.nnz or X.indices.min() == 0 else 1
    X.resize((X.shape[0], max(X.shape[1], int(sizes[2]) if sizes else 0)))
    _limits.check_columns(source, len(names) + X.shape[1] - first)
    values = sparse.csr_array(sparse.hstack([sparse.csr_array(Y), X[:, first:]], "csr"))
    values.eliminate_zeros()
    features = list(map(str, range(first, X.shape[1])))
    return Table(source, names + features, values, open_ended=True, targets=len(names))


def _read_parts(source: str, text: bytes, multilabel: bool) -> _LibsvmRows:
    from scipy import sparse

    parts, start = [], 0
    while start < len(text):
        stop = text.find(b"\n", start + _PART_BYTES) + 1 or len(text)
        try:
            parts.append(_parse(text[start:stop], multilabel))
        except ValueError:
            raise _locate(source, text, start, stop, multilabel) from None
        start = stop
    if not any(len(part.counts) for part in parts):
        raise ValueError(f"{source} has no rows")
    blocks, labels, counts = zip(*parts, strict=True)
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize((block.shape[0], width))
    X = sparse.vstack(blocks, "csr")
    index = np.int32 if X.nnz < 2**31 else np.int64  # scikit-learn's solvers refuse 64 bits
    X = sparse.csr_array((X.data, X.indices.astype(index), X.indptr.astype(index)), X.shape)
    return _LibsvmRows(X, np.concatenate(labels), np.concatenate(counts))


def _parse(text: bytes, multilabel: bool) -> _LibsvmRows:
    X, labels, _ = rows = _split(text, multilabel)
    if X.shape[1] > _limits.MAX_COLUMNS or (multilabel and (labels > _limits.MAX_COLUMNS).any()):
        raise _too_large()
    if np.isinf(X.data).any() or np.isinf(labels).any():
        raise ValueError("a value is infinite")
    if multilabel and not ((labels >= 0) & (labels == np.floor(labels))).all():
        raise ValueError("in a file with lists of labels, each must be a whole number from 0")
    return rows


def _split(text: bytes, multilabel: bool) -> _LibsvmRows:
    from sklearn.datasets import load_svmlight_file

    def read(lines: bytes) -> Any:
        return load_svmlight_file(io.BytesIO(lines), multilabel=multilabel, zero_based=True)

    try:
        try:
            X, y = read(text)
        except ValueError:  # it takes only rising indices
            X, y = read(_ENTRIES.sub(_in_order, text))
    except OverflowError:
        raise _too_large() from None
    except (ValueError, IndexError) as error:
        order = ", with each index once" if "sorted" in str(error) else ""
        raise ValueError(f"expected LABEL INDEX:VALUE INDEX:VALUE{order}") from None
    if not multilabel:
        return _LibsvmRows(X, y, np.ones(len(y), np.intp))
    labels = np.array([label for row in y for label in row])
    return _LibsvmRows(X, labels, np.array(list(map(len, y)), np.intp))


def _in_order(entries: re.Match[bytes]) -> bytes:
    return b" ".join(sorted(entries[0].split(), key=lambda entry: int(entry.partition(b":")[0])))


def _too_large() -> ValueError:
    return ValueError(f"an index is above the limit of {_limits.MAX_COLUMNS:,} columns")


def _locate(source: str, text: bytes, start: int, stop: int, multilabel: bool) -> ValueError:
    """Find the first bad line by halving, since scikit-learn does not name it."""
    lines, low, problem = text[start:stop].split(b"\n"), 0, None
    high = len(lines)
    while problem is None or high - low > 1:
        middle = (low + high + 1) // 2 if high - low > 1 else high
        try:
            _parse(b"\n".join(lines[low:middle]), multilabel)
            low, problem = middle, None
        except ValueError as error:
            high, problem = middle, error
    number = text.count(b"\n", 0, start) + low + 1
    return ValueError(
        f"{source}, line {number}: {problem}; correct or remove {shown(lines[low].decode())}"
    )


def _label_columns(
    labels: FloatArray, counts: IndexArray, sizes: re.Match[bytes] | None
) -> tuple[Any, list[str]]:
    from scipy import sparse

    first = 0 if sizes or not len(labels) or labels.min() == 0 else 1
    count = max(int(labels.max(initial=first)) + 1, int(sizes[3]) if sizes else 0) - first
    columns, starts = (labels - first).astype(np.int32), np.r_[0, counts.cumsum()].astype(np.int32)
    Y = sparse.csr_array((np.ones(len(labels)), columns, starts), (len(counts), count))
    Y.sum_duplicates()
    Y.data[:] = 1  # a label may be listed twice
    return Y, [f"label{first + j}" for j in range(count)]
