from typing import Any

import numpy as np
from numpy.typing import NDArray

def stored(d: int) -> NDArray[np.bool_]: ...
def multiply(stairs: NDArray[Any], W: NDArray[Any]) -> NDArray[Any]: ...
