from typing import Self, final

import numpy as np
from numpy.typing import NDArray

PANEL: int

@final
class Grower:
    def __new__(
        cls,
        bins: object,
        residual: NDArray[np.float64],
        weight: NDArray[np.float64],
        parts: NDArray[np.intp],
        max_depth: int,
        min_weight: float,
        alpha: float,
    ) -> Self: ...
    def advance(self) -> int: ...
    def scan(self, part: int) -> None: ...
    def result(self) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.int32]]: ...
