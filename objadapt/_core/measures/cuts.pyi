import numpy as np
from numpy.typing import NDArray

def curve(
    codes: NDArray[np.uint8], scores: NDArray[np.float64], weights: NDArray[np.float64] | None
) -> NDArray[np.float64]: ...
