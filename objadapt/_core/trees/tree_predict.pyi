from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Predictor:
    def __new__(
        cls,
        roots: NDArray[np.int32],
        feature: NDArray[np.int32],
        threshold: NDArray[np.float64],
        nan_left: NDArray[np.uint8],
        child: NDArray[np.int32],
        values: NDArray[np.float64],
        subsets: NDArray[np.uint8],
        n_features: int,
    ) -> Self: ...
    def add(self, X: NDArray[np.float64], out: NDArray[np.float64]) -> None: ...
