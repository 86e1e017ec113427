from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]

def gap_covariance(arms: _Floats, pairs: NDArray[np.intp]) -> tuple[_Floats, _Floats]: ...
def length_gradient(
    arms: _Floats, pairs: NDArray[np.intp], kernel: _Floats, W: _Floats
) -> _Floats: ...
def sweep(
    mean: _Floats,
    covariance: _Floats,
    tau: _Floats,
    nu: _Floats,
    outcomes: _Floats | None,
    lapse: float,
) -> None: ...
def features(points: _Floats, scale: _Floats, arms: _Floats) -> _Floats: ...
