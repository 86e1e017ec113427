import numpy as np
from numpy.typing import NDArray

from objadapt._core.shared.crew import Crew

_Floats = NDArray[np.float64]

def total(terms: _Floats, y: _Floats, F: _Floats, weight: _Floats, crew: Crew | None) -> float: ...
def gradients(terms: _Floats, y: _Floats, F: _Floats, crew: Crew | None) -> _Floats: ...
def slopes(
    terms: _Floats,
    y: _Floats,
    F: _Floats,
    direction: _Floats,
    weighted: _Floats,
    starts: NDArray[np.intp],
    steps: _Floats,
    wanted: NDArray[np.uint8],
    crew: Crew | None,
) -> _Floats: ...
def add_leaves(F: _Floats, values: _Floats, leaf: NDArray[np.int32], crew: Crew | None) -> None: ...
