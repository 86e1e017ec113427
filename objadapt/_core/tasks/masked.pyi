from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]

def sample(X: _Floats, W: _Floats, indptr: _Indices, task: _Indices, out: _Floats) -> None: ...
def scatter(X: _Floats, value: _Floats, indptr: _Indices, task: _Indices, G: _Floats) -> None: ...
def gradient(
    X: _Floats,
    W: _Floats,
    weight: _Floats,
    y: _Floats,
    indptr: _Indices,
    task: _Indices,
    G: _Floats,
) -> None: ...
def sample_sparse(
    x_data: _Floats,
    x_index: _Indices,
    x_indptr: _Indices,
    W: _Floats,
    indptr: _Indices,
    task: _Indices,
    out: _Floats,
) -> None: ...
def scatter_sparse(
    x_data: _Floats,
    x_index: _Indices,
    x_indptr: _Indices,
    value: _Floats,
    indptr: _Indices,
    task: _Indices,
    G: _Floats,
) -> None: ...
def pick(block: _Floats, indptr: _Indices, task: _Indices, out: _Floats) -> None: ...
def place(value: _Floats, indptr: _Indices, task: _Indices, block: _Floats) -> None: ...
