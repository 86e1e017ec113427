"""The compiled parser against Python's float and plain twins."""

import locale
import warnings
from decimal import Decimal, localcontext
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from reference.parsing import read_arff_rows, read_cell
from scipy import sparse

from objadapt._core.text import delimited, parsing
from objadapt.datasets._arff import read_arff
from objadapt.datasets.csv import _reader as _csv


def compiled(cells, decimal_comma=False):
    out, odd = np.empty((1, len(cells))), np.zeros(len(cells), np.uint8)
    delimited.read_cells([cells], decimal_comma, out, odd)
    return out[0], odd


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


@given(matrices, st.sampled_from(["", "\n", "\n\n"]))
def test_simple_lines_skip_the_header_and_empty_rows(matrix, end):
    text = "\n".join(";".join(map(repr, row)) for row in matrix.tolist())
    text = "title\na;b\n" + text.replace("nan", "").replace(".", ",") + end
    odd = np.zeros(matrix.shape[1], np.uint8)
    values, lines, _ = delimited.read_simple_lines(text.encode(), 3, ord(";"), True, odd, 99)
    filled = np.flatnonzero(~np.isnan(matrix).all(axis=1))
    assert_array_equal(values, matrix[filled])
    assert_array_equal(lines, filled + 3)
    assert not odd.any()


@pytest.mark.parametrize(
    "text", [b"1,2\n3", b"1,2,3", b'1,"2', b'1,"a""b"', b'1,"a\nb"', b"1,2\0", b"1,1234567890"]
)
def test_simple_lines_leave_all_else_to_the_csv_module(text):
    assert delimited.read_simple_lines(text, 1, ord(","), False, np.zeros(2, np.uint8), 9) is None


def table_or_error(text):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            table = _csv.read_csv("f", text, _csv.CsvOptions())
        except ValueError as error:
            return str(error)
    numbers = repr(table.values.tolist()), table.lines.tolist()
    return table.names, numbers, table.levels, table.faults, [str(w.message) for w in caught]


CELLS = st.sampled_from(
    [
        *("1", "-2.5", "3,5", "1e999", "", " ", "\t", " 7 ", '"8"', '""', ' "é, b"', '"a""b"'),
        *("a", "b", "NA", "Total", "# no", 'in"ch', '"a\nb"', "Source: a, b", "x y z w"),
    ]
)


@settings(max_examples=400)
@given(st.data(), st.integers(1, 3), st.sampled_from(",;\t|"), st.sampled_from(["", "\n"]))
def test_a_simple_table_reads_as_through_the_csv_module(data, width, delimiter, end):
    row = st.lists(st.just("4") | CELLS, min_size=width, max_size=width)
    header = data.draw(st.sampled_from([["a", "b", "NA"], ['"a\nb"', "b", "c"]]))[:width]
    rows = [header, *data.draw(st.lists(row | st.just(header), max_size=5))]
    text = ("\n".join(map(delimiter.join, rows)) + end).encode()
    with mock.patch.object(_csv, "_read_simple_rows", return_value=None):
        expected = table_or_error(text)
    assert table_or_error(text) == expected


def test_an_ordinary_table_takes_the_compiled_path():
    with mock.patch.object(_csv, "_read_any_rows", side_effect=AssertionError):
        table = _csv.read_csv("f", b'"a","b"\n1,"red, dark"\nNA, blue\n', _csv.CsvOptions())
    assert table.levels == {1: ["red, dark", "blue"]}


def test_take_columns_equals_indexing():
    matrix = sparse.csr_array(sparse.random(30, 9, 0.4, random_state=0))
    places = np.array([2, -1, -1, 0, -1, 1, -1, -1, 3], np.int32)
    parts = parsing.take_columns(matrix.data, matrix.indices, matrix.indptr, places)
    assert_array_equal(
        sparse.csr_array(parts, (30, 4)).toarray(), matrix.toarray()[:, [3, 5, 0, 8]]
    )


def int32(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    "call",
    [
        lambda: parsing.take_columns(np.ones(1), int32(1), int32(0, 1), int32(0)),
        lambda: parsing.take_columns(np.ones(1), int32(-1), int32(0, 1), int32(0)),
        lambda: parsing.take_columns(np.ones(1), int32(0), int32(0, 2), int32(0)),
        lambda: parsing.take_columns(np.ones(1), int32(0), int32(0, 1, 0, 1), int32(0)),
        lambda: parsing.take_columns(np.ones(2), int32(0), int32(0, 1), int32(0)),
        lambda: delimited.read_cells([["1"]], False, np.empty((1, 2)), np.zeros(2, np.uint8)),
        lambda: delimited.read_cells([["1"]], False, np.empty((2, 1)), np.zeros(1, np.uint8)),
        lambda: delimited.read_texts(b"a", np.array([2], np.intp), ord(","), b"\1"),
        lambda: parsing.ArffRows(b"1", 2, 1, b"\0", [{}], False),
        lambda: parsing.ArffRows(b"1", 0, 1, b"\0\0", [{}], False),
    ],
)
def test_kernels_check_their_arguments(call):
    with pytest.raises(ValueError, match=r"must|out of range|malformed"):
        call()
