from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

class ArffType(IntEnum):
    NUMBER = 0
    BIT = 1
    WORD = 2
    PHRASE = 3

def read_cells(
    rows: list[list[str]], width: int, mark: int, texts: dict[int, dict[str, int]]
) -> NDArray[np.float64]: ...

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
