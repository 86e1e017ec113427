from typing import Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from .geometry import Geometry

_Floats: TypeAlias = NDArray[np.float64]

@final
class Gain:
    def __new__(
        cls,
        arms: _Floats,
        scale: _Floats,
        base: _Floats,
        coef: _Floats,
        linear: _Floats,
        quadratic: _Floats,
        noise: float,
    ) -> Self: ...
    def at(self, z: _Floats) -> tuple[float, _Floats]: ...
    def climb(
        self,
        starts: _Floats,
        n_steps: int,
        radius: float,
        geometry: Geometry,
        origin: _Floats,
        spread: float,
    ) -> tuple[_Floats, _Floats]: ...
