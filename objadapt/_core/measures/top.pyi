import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def precision(codes: NDArray[np.uint8], scores: _Floats, k: int) -> _Floats | None: ...
def ndcg(gains: _Floats, scores: _Floats, k: int) -> _Floats | None: ...
