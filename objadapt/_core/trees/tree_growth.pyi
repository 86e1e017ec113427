from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from objadapt._core.shared.crew import Crew

PANEL: int

@final
class Grower:
    def __new__(
        cls,
        bins: object,
        n_rows: int,
        n_outputs: int,
        max_depth: int,
        alpha: float,
        smoothing: float,
        n_shards: int,
        n_parts: int,
    ) -> Self: ...
    def grow(
        self,
        residual: NDArray[np.float64],
        weight: NDArray[np.float64],
        curvature: NDArray[np.float64] | None,
        features: NDArray[np.intp],
        min_weight: float,
        crew: Crew | None,
    ) -> tuple[tuple[NDArray[Any], ...], NDArray[np.int32]]: ...
