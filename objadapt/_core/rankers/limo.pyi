from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

@final
class Rows:
    def __new__(
        cls,
        data: _Floats,
        indices: NDArray[Any] | None,
        indptr: NDArray[Any] | None,
        n_rows: int,
        n_columns: int,
    ) -> Self: ...

@final
class Pairs:
    def __new__(cls, codes: NDArray[np.uint8], weights: _Floats | None) -> Self: ...
    @property
    def has_labelwise(self) -> bool: ...
    @property
    def has_instancewise(self) -> bool: ...
    def sample(
        self, n_steps: int, labelwise: bool, instancewise: bool, seed: int
    ) -> NDArray[np.intp]: ...

@final
class Descent:
    def __new__(
        cls,
        rows: Rows,
        pairs: Pairs,
        start: _Floats,
        labelwise: float,
        instancewise: float,
        decay: float,
        seed: int,
        base: _Floats | None = None,
        gain: float = 1,
    ) -> Self: ...
    def run(self, n_steps: int) -> None: ...
    def last(self) -> _Floats: ...
    def average(self) -> _Floats: ...
