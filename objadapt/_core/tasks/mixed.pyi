from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]

def square_roots(scatter: _Floats) -> _Indices: ...
def whiten(rows: _Floats, start: _Indices) -> float: ...
def information(
    rows: _Floats, H: _Floats, start: _Indices, shared: _Floats, squares: _Floats
) -> None: ...
def unexplained(
    rows: _Floats, start: _Indices, Z: _Floats, first: _Indices, out: _Floats
) -> None: ...
