from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Design:
    def __new__(
        cls,
        indptr: ArrayLike,
        indices: ArrayLike,
        values: ArrayLike,
        mean: ArrayLike,
        dtype: DTypeLike,
    ) -> Self: ...

def forward(
    design: Design, coef: NDArray[Any], scores: NDArray[Any], start: int, stop: int
) -> None: ...
def backward(
    design: Design, slopes: NDArray[Any], out: NDArray[Any], start: int, stop: int
) -> None: ...
def combine(
    out: NDArray[Any],
    factors: Sequence[float],
    vectors: Iterable[NDArray[Any]],
    partners: Iterable[NDArray[Any]],
    start: int,
    stop: int,
) -> NDArray[np.float64]: ...
def precondition(
    diagonal: NDArray[Any],
    basis: NDArray[Any],
    curvature: NDArray[Any],
    shrink: NDArray[Any],
    vector: NDArray[Any],
    in_place: bool,
    start: int,
    stop: int,
) -> NDArray[np.float64]: ...
