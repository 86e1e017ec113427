"""The compiled parser against Python's float and plain twins."""

import locale
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from reference.parsing import read_arff_rows, read_cell
from scipy import sparse

from objadapt._core.text import parsing
from objadapt.datasets._arff import read_arff


def compiled(cells, decimal_comma=False):
    texts = {}
    values = parsing.read_cells([cells], len(cells), ord("," if decimal_comma else "."), texts)
    return values[0], np.array([j in texts for j in range(len(cells))])


def assert_same_bits(cells):
    values, odd = compiled(cells)
    assert not odd.any()
    assert_array_equal(values.view(np.uint64), np.array(list(map(float, cells))).view(np.uint64))


@pytest.mark.parametrize("spec", ["r", ".3f", ".15g", ".16g", ".18e", ".25e"])
def test_numbers_are_rounded_as_python_rounds_them(spec):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-150, 150, 20_000)
    values[::2] = rng.normal(size=10_000)
    assert_same_bits([repr(x) if spec == "r" else format(x, spec) for x in values.tolist()])


def test_numbers_next_to_a_tie():
    rng = np.random.default_rng(1)
    cells = []
    with localcontext(prec=400):
        for x in (rng.random(3000) * 10.0 ** rng.integers(-100, 100, 3000)).tolist():
            tie = (Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2
            cells += [format(tie, ".18e"), format(tie, ".17e"), str(tie)]
    odd_integers = [
        str(2**power + 2 ** (power - 53) + d) for power in range(53, 65) for d in (-1, 0, 1)
    ]
    assert_same_bits(cells + odd_integers)


def test_extreme_numbers():
    assert_same_bits(
        [
            *("-0", "0e9999999", "5e-324", "2e-324", "1e-400", "1.7976931348623157e308", "1e23"),
            *("18446744073709551616", "0." + "0" * 400 + "1e400", "1e0000000000000000000001"),
            *("00000000000000000000000012.5", "1e-18446744073709551617", "+.5", "5.", "0e100"),
        ]
    )


@given(st.lists(st.text("0123456789.,-+eE \tx\0é", max_size=8), min_size=1), st.booleans())
def test_any_cell_reads_like_the_twin(cells, decimal_comma):
    values, odd = compiled(cells, decimal_comma)
    for cell, value, is_odd in zip(cells, values, odd, strict=True):
        expected = read_cell(cell, "," if decimal_comma else ".")
        assert is_odd == (expected is None)
        assert is_odd or repr(float(value)) == repr(expected)


def test_numbers_do_not_depend_on_the_locale():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("no German locale is installed")
    try:
        assert_same_bits(["1.5", "0.12345678901234567890123"])
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


matrices = arrays(
    float,
    st.tuples(st.integers(1, 6), st.integers(1, 12)),
    elements=st.sampled_from([0.0, 1.0, np.nan]) | st.floats(allow_infinity=False),
)


@given(matrices, st.randoms())
def test_arff_rows_read_like_the_twin(matrix, random):
    lines = []
    for row in matrix.tolist():
        cells = [repr(x).removesuffix(".0").replace("nan", "?") for x in row]
        entries = [f"{j} {cell}" for j, cell in enumerate(cells) if cell != "0"]
        random.shuffle(entries)
        comma = random.choice([",", ", ", " ,"])
        lines.append(random.choice([comma.join(cells), "{" + comma.join(entries) + "}"]))
    header = "".join(f"@attribute a{j} numeric\n" for j in range(matrix.shape[1]))
    values = read_arff(
        "f", f"@relation r\n{header}@data\n".encode() + "\n".join(lines).encode()
    ).values
    assert sparse.issparse(values) == any("{" in line for line in lines)
    values = values.toarray() if sparse.issparse(values) else values
    assert_array_equal(values, read_arff_rows(lines, matrix.shape[1]))
    assert_array_equal(values, matrix)


def test_texts_are_numbered_across_blocks():
    texts = {}
    first = parsing.read_cells([["1", "2"], ["", "b"]], 2, ord("."), texts)
    second = parsing.read_cells([["3", "7"], ["4", "2"]], 2, ord("."), texts)
    assert_array_equal(np.vstack([first, second]), [[1, 0], [np.nan, 1], [3, 2], [4, 0]])
    assert texts == {1: {"2": 0, "b": 1, "7": 2}}


@pytest.mark.parametrize(
    "call",
    [
        lambda: parsing.read_cells([["1"]], 2, ord("."), {}),
        lambda: parsing.ArffRows(b"1", 2, 1, b"\0", [{}], False),
        lambda: parsing.ArffRows(b"1", 0, 1, b"\0\0", [{}], False),
    ],
)
def test_kernels_check_their_arguments(call):
    with pytest.raises(ValueError, match="must"):
        call()
