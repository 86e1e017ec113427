import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.intp]

def descend(
    coef: _Floats,
    data: _Floats,
    indices: _Indices | None,
    indptr: _Indices,
    shift: _Floats,
    targets: _Floats,
    rows: _Indices,
    rates: _Floats,
    penalty: float,
) -> None: ...
