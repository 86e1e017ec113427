from typing import final

from objadapt._utils.validation import FloatArray

from .geometry import Geometry
from .preference import Prior

@final
class Gain:
    def __new__(
        cls, prior: Prior, alpha: FloatArray, precision: FloatArray, best: int, blur: float
    ) -> Gain: ...
    def at(self, points: FloatArray) -> FloatArray: ...
    def gradient(self, z: FloatArray) -> FloatArray: ...
    def climb(
        self,
        starts: FloatArray,
        n_steps: int,
        radius: float,
        geometry: Geometry,
        origin: FloatArray,
        spread: FloatArray,
        movable: FloatArray,
    ) -> FloatArray: ...
