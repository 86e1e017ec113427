import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.intp]

def find_edges(
    values: _Floats, starts: _Indices, n_rows: int, max_bins: int
) -> tuple[_Floats, _Indices]: ...
def code_dense(
    X: _Floats,
    edges: _Floats,
    offsets: _Indices,
    by_row: NDArray[np.uint8],
    by_column: NDArray[np.uint8],
    start: int,
    stop: int,
) -> None: ...
def code_entries(
    values: _Floats, features: _Indices, edges: _Floats, offsets: _Indices
) -> NDArray[np.int32]: ...
