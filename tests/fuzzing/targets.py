"""What must hold for any bytes. fuzz/run.py and the Hypothesis tests both call these."""

import contextlib
import copy
import hashlib
import json
import os
import struct
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse

import objadapt as oa
from objadapt.datasets import _limits
from objadapt.datasets.loading import as_dataset, parse_table
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.targets import read_label_names

TESTS = Path(__file__).parents[1]
PREFIX = struct.Struct("<12sIQQ")

# Low limits are reached by short inputs, and keep each run quick.
low_limits = mock.patch.multiple(
    _limits,
    MAX_COLUMNS=2000,
    MAX_LINE_BYTES=3000,
    MAX_DENSE_CELLS=100_000,
    FREE_EXPANDED_BYTES=10_000,
    MAX_EXPANDED_BYTES=20_000,
)


def read(source, data):
    """The file is read consistently, or is refused with a ValueError that names it."""
    with low_limits, warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", UserWarning)
        try:
            if source.endswith(".xml"):
                assert read_label_names(source, data)
                return
            table = parse_table(source, data, ReadOptions())
            dataset = as_dataset(table, [len(table.names) - 1][: len(table.names)], set())
        except ValueError as error:
            if source not in str(error):
                raise
            return
    X, Y = dataset.X, dataset.Y
    if sparse.issparse(X):
        X.check_format(full_check=True)
    assert len(set(table.names)) == len(table.names)
    assert X.shape == (len(table), len(dataset.feature_names))
    assert Y.shape == (len(table), len(dataset.target_names))
    assert len(table) > 0
    assert not np.isinf(X.data if sparse.issparse(X) else X).any()
    assert not np.isinf(Y).any()


def unseal(data):
    """Return a saved file's header and its arrays' bytes."""
    end = PREFIX.size + PREFIX.unpack_from(data)[3]
    return data[PREFIX.size : end], data[end:-32]


def seal(header, payload, version=1):
    """Return a file with a right checksum, so that `load` gets as far as its contents."""
    size = PREFIX.size + len(header) + len(payload) + 32
    body = PREFIX.pack(b"\x89objadapt\r\n\x1a", version, size, len(header)) + header + payload
    return body + hashlib.sha256(body).digest()


def load(data):
    """The file loads or is refused with a ValueError, and using it does not crash Python."""
    handle, path = tempfile.mkstemp()
    try:
        with open(handle, "wb") as file:
            file.write(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                model = oa.load(path)
            except ValueError as error:
                if path not in str(error):
                    raise
                return
            _use(model)
    finally:
        os.unlink(path)


def _use(model):
    X = np.arange(20.0).reshape(5, 4)
    uses = [
        lambda: model.predict(X),
        lambda: model.predict(sparse.csr_array(X)),
        lambda: model.predict(X, task=[0, 1, 2, 0, 9]),
        lambda: model.transform(X),
        lambda: model.tell(*model.ask(), 1),
        lambda: model.recommend(),
    ]
    for use in uses:
        with contextlib.suppress(Exception):  # nonsense may give any error, but only an error
            use()


ODD_VALUES = [
    *(None, True, 0, 1, -1, 2, 3, 255, 10**4, 2**63, -(2**63), 10**30, 0.0, -0.5, 1e300),
    *("", "x", "<i4", "<i8", "<f8", "|u1", "|b1", "<U1", "|O", "F", "Box", "DL2M", "os.system"),
    *([], [[]], [0], {}, {"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}),
    *({"array": 0}, {"array": 1}, {"same": 0}, {"same": 2}),
]


def edited(saved, edits):
    """Return a sealed copy of a saved file, changed as each five bytes of `edits` say."""
    header, payload = unseal(saved)
    tree, payload = json.loads(header), bytearray(payload)
    for kind, where, what in struct.iter_unpack("<BHH", edits[: min(len(edits) // 5, 8) * 5]):
        places = list(_places(tree))
        if not places:
            break
        parent, key = places[where % len(places)]
        if kind % 6 == 0:
            parent[key] = copy.deepcopy(ODD_VALUES[what % len(ODD_VALUES)])
        elif kind % 6 == 1:
            other, other_key = places[what % len(places)]
            parent[key] = copy.deepcopy(other[other_key])
        elif kind % 6 == 2:
            del parent[key]
        elif kind % 6 == 3 and type(parent[key]) is int:
            parent[key] += what % 9 - 4
        elif kind % 6 == 3 and type(parent[key]) is list:
            parent[key].reverse()
        elif payload:
            payload[where % len(payload)] = what % 256
    return seal(json.dumps(tree).encode(), bytes(payload))


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def saved_files():
    return [path.read_bytes() for path in sorted(TESTS.glob("persistence/saved/*/*.oa"))]
