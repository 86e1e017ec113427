"""Quick, seeded versions of the fuzzers in fuzz/."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzing import targets

PIECES = [
    *(bytes([byte]) for byte in b"{}'\",;\t\n\r %?\\-.e019:#\xe9\0"),
    *(b"", b"@data", b"@attribute z", b" string", b"1e999", b"99999999999", b"NA", b"yes", b"\n\n"),
]
splices = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4
)


@pytest.mark.parametrize("suffix", ["arff", "csv", "svm", "xml"])
def test_damaged_data_files(suffix):
    samples = [path.read_bytes() for path in sorted(targets.TESTS.glob(f"datasets/*/*.{suffix}"))]

    @settings(max_examples=80)
    @given(st.sampled_from(samples), splices)
    def check(data, changes):
        for place, length, piece in changes:
            start = len(data) - place % (len(data) + 1)  # small numbers fall among the rows
            data = data[:start] + piece + data[start + length :]
        targets.read(f"damaged.{suffix}", data)

    check()


@settings(max_examples=80)
@given(st.sampled_from(targets.saved_files()), st.binary(min_size=5, max_size=15))
def test_edited_models(saved, edits):
    targets.load(targets.edited(saved, edits))


def test_indices_that_turned_into_nan():
    """SciPy crashes on a NaN index, so no array from a file may reach it unchecked."""
    for saved in targets.saved_files():
        header, payload = targets.unseal(saved)
        tree, start = json.loads(header), 0
        for array in tree["arrays"]:
            dtype = array["dtype"]
            stop = start + math.prod(array["shape"]) * np.dtype(dtype).itemsize
            if dtype in ("<i4", "<i8"):
                array["dtype"] = dtype.replace("i", "f")
                changed = payload[:start] + b"\xff" * (stop - start) + payload[stop:]
                targets.load(targets.seal(json.dumps(tree).encode(), changed))
            array["dtype"], start = dtype, stop
