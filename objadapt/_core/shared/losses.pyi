import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

SQUARED: int
ABSOLUTE: int
HUBER: int
QUANTILE: int
LOGISTIC: int
POISSON: int
GAMMA: int

def values(terms: _Floats, y: _Floats, f: _Floats, out: _Floats) -> None: ...
def gradients(terms: _Floats, y: _Floats, f: _Floats, out: _Floats) -> None: ...
