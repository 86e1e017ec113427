import numpy as np
from numpy.typing import NDArray

def read_cells(
    rows: list[list[str]], decimal_comma: bool, out: NDArray[np.float64], odd: NDArray[np.uint8]
) -> None: ...
def read_simple_lines(
    text: bytes,
    first_line: int,
    delimiter: int,
    decimal_comma: bool,
    odd: NDArray[np.uint8],
    longest: int,
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp]] | None: ...
def read_texts(
    text: bytes, offsets: NDArray[np.intp], delimiter: int, odd: NDArray[np.uint8]
) -> tuple[list[dict[str, int]], NDArray[np.intp]]: ...
