from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from .geometry import Geometry

@disjoint_base
class LinearState:
    stream: int
    n_answers: int
    def get(self, name: str) -> NDArray[np.float64]: ...
    def put(self, name: str, values: ArrayLike) -> None: ...
    def ask(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def draw(self, stream: int, widen: float) -> NDArray[np.float64]: ...
    def tell(self, a: object, b: object, outcome: object) -> bool: ...

@final
class DL2MState(LinearState):
    log_det: float
    def __new__(
        cls, geometry: Geometry, c: float, lam: float, delta: float, horizon: float
    ) -> Self: ...
    @property
    def kappa(self) -> float: ...

@final
class ThompsonState(LinearState):
    def __new__(cls, geometry: Geometry, prior_sd: float, kappa: float, lapse: float) -> Self: ...
