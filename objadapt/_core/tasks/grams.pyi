from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]

def group_by_task(task: _Indices, n_tasks: int) -> tuple[_Indices, _Indices]: ...
def sort_by_task(
    task: _Indices, n_tasks: int, row: _Indices, y: _Floats, weight: _Floats
) -> tuple[_Indices, _Indices, _Floats, _Floats]: ...
def task_moments(
    X: _Floats,
    row: _Indices,
    y: _Floats,
    weight: _Floats,
    start: _Indices,
    total: _Floats,
    mean: _Floats,
    scatter: _Floats,
) -> None: ...
def invert_shifted(gram: _Floats, scale: _Floats, shift: _Floats, out: _Floats) -> list[int]: ...
