from typing import Self, final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

@final
class LineSearches:
    def __new__(
        cls, slopes: _Floats, guesses: _Floats, limits: _Floats, tolerance: float
    ) -> Self: ...
    @property
    def steps(self) -> _Floats: ...
    @property
    def wanted(self) -> NDArray[np.uint8]: ...
    def update(self, slopes: _Floats) -> bool: ...
