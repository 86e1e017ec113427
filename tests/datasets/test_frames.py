import numpy as np
import pytest
from numpy.testing import assert_array_equal

from objadapt.datasets.encoding import Encoding
from objadapt.datasets.frames import as_table, read_frame
from objadapt.datasets.options import ReadOptions

COLUMNS = {
    "price": ["$4,420.74", None, "(12)"],
    "size": ["1.234,5", "n/a", "2,5"],
    "count": [1, None, 3],
    "flag": [True, False, None],
    "zip": ["007", "12", None],
    "id": [2**60, 2**60 + 1, 5],
}
NUMBERS = [[4420.74, 1234.5, 1, 1], [np.nan, np.nan, np.nan, 0], [-12, 2.5, 3, np.nan]]


@pytest.mark.parametrize(
    ("library", "maker"),
    [("builtins", "dict"), ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")],
)
def test_text_cells_are_read_as_in_a_file(library, maker):
    table = as_table("X", getattr(pytest.importorskip(library), maker)(COLUMNS))
    assert_array_equal(Encoding(table.names[:4], {}).apply(table, range(4)), NUMBERS)
    read_frame(table, ReadOptions())
    assert_array_equal(table.values[:, :3], np.array(NUMBERS)[:, :3])
    assert table.levels == {
        3: ["True", "False"],
        4: ["007", "12"],
        5: list(map(str, COLUMNS["id"])),
    }
