from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

LANES: int

@disjoint_base
class Targets:
    def __new__(cls, positive: ArrayLike, negative: ArrayLike, row_weight: ArrayLike) -> Self: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def n_blocks(self) -> int: ...
    @property
    def n_stripes(self) -> int: ...
    @property
    def n_labels(self) -> int: ...

def row_terms(
    targets: Targets,
    labelwise: float,
    top: float,
    squared: float,
    scores: NDArray[Any],
    gradient: NDArray[Any],
    curvature: NDArray[Any] | None,
    values: NDArray[np.float64],
    start: int,
    stop: int,
) -> None: ...
def label_term(
    targets: Targets,
    instancewise: float,
    scores: NDArray[Any],
    gradient: NDArray[Any],
    curvature: NDArray[Any],
    values: NDArray[np.float64],
    start: int,
    stop: int,
) -> None: ...
