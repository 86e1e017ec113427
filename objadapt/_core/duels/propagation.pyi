from typing import final

from objadapt._utils.validation import FloatArray, IndexArray

@final
class Sites:
    def __new__(
        cls,
        n: int,
        pairs: IndexArray,
        seen: FloatArray,
        tau: FloatArray,
        nu: FloatArray,
        lapse: float,
    ) -> Sites: ...
    @property
    def terms(self) -> tuple[FloatArray, FloatArray]: ...
    def weigh(self, reliability: FloatArray, lean: FloatArray) -> None: ...
    def cavities(self) -> tuple[FloatArray, FloatArray]: ...
    def condition(self, mean: FloatArray, covariance: FloatArray) -> None: ...
    def refine(self, noise: float) -> None: ...
    def log_evidence(self, noise: float) -> float: ...
    def dual(self, noise: float) -> tuple[FloatArray, FloatArray, float]: ...

def answer_sites(
    mean: FloatArray,
    variance: FloatArray,
    outcomes: FloatArray,
    scale: FloatArray,
    lean: FloatArray,
    lapse: float,
) -> tuple[FloatArray, FloatArray]: ...
def log_chances(
    mean: FloatArray,
    variance: FloatArray,
    outcomes: FloatArray,
    sides: FloatArray,
    scales: FloatArray,
    leans: FloatArray,
    lapse: float,
) -> FloatArray: ...
