import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

PROBLEMS: dict[int, str]

def remark_on_precision(name: str, error: float, single: bool) -> None: ...
def sherman_morrison(Z_inv: object, x: object, scale: object) -> float | None: ...
def inverse_sqrt_update(S: object, x: object, scale: object) -> float | None: ...
def update_by_rows(
    P: _Floats,
    X: _Floats,
    scale: float,
    forgetting: float,
    w: _Floats | None,
    errors: _Floats | None,
) -> tuple[float, float, str | None]: ...
