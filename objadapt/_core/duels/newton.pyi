from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class BallSolver: ...

def ball_newton_step(
    theta: object, grad: object, Z: object, radius: object, nonnegative: bytes | None
) -> NDArray[np.float64] | None: ...
