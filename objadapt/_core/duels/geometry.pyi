from enum import IntEnum
from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

class Shape(IntEnum):
    SPHERE = 0
    POSITIVE_SPHERE = 1
    SIMPLEX = 2
    BALL = 3
    BOX = 4

@final
class Geometry:
    shape: Shape
    k: int
    n: int
    def __new__(cls, shape: Shape, low: ArrayLike, high: ArrayLike, logged: ArrayLike) -> Self: ...
    @property
    def signs(self) -> NDArray[np.bool_]: ...
    def to_arms(
        self, weights: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]: ...
    def from_arms(self, directions: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def to_unit(self, weights: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def from_unit(self, units: NDArray[np.float64]) -> NDArray[np.float64]: ...
