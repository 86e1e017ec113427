from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

class Kind(IntEnum):
    NUMBER = 0
    BIT = 1
    WORD = 2
    PHRASE = 3

def take_columns(
    values: NDArray[np.float64],
    columns: NDArray[np.int32],
    row_starts: NDArray[np.int32],
    places: NDArray[np.int32],
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int32]]: ...

@final
class ArffRows:
    def __new__(
        cls,
        text: bytes,
        start: int,
        line: int,
        kinds: bytes,
        lookups: list[Mapping[bytes, float]],
        sparse: bool,
    ) -> Self: ...
    @property
    def line(self) -> int: ...
    def read(self, n_bytes: int) -> bool: ...
    def result(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]: ...
