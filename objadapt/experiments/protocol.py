"""The paper's multi-label sets, measures and splits."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objadapt import datasets
from objadapt._utils.validation import FloatArray

SETS = ("emotions", "cal500", "enron", "corel5k", "medical", "bibtex")
TABLE_MEASURES = ("ranking_loss", "coverage", "average_precision", "one_error")


class Parts(NamedTuple):
    """Training, validation and test rows."""

    X_train: Any
    Y_train: FloatArray
    X_val: Any
    Y_val: FloatArray
    X_test: Any
    Y_test: FloatArray


def load_set(name: str, folder: str | os.PathLike[str] | None = None) -> tuple[Any, FloatArray]:
    """Return X and Y of `folder`/`name`.arff, or of the downloaded set if there is no folder."""
    data = datasets.fetch(name) if folder is None else datasets.load(_find(name, Path(folder)))
    return data.X, data.Y


def split_rows(X: Any, Y: FloatArray, seed: int) -> Parts:
    """Split the rows 3:1:1 at random. Our tables use the seeds 0 to 9."""
    n = len(Y)
    parts = np.split(np.random.default_rng(seed).permutation(n), [int(0.6 * n), int(0.8 * n)])
    return Parts(*(matrix[rows] for rows in parts for matrix in (X, Y)))


def _find(name: str, folder: Path) -> Path:
    for place in (folder, folder / "multilabel", folder / name):
        for suffix in (".arff", ".arff.gz"):
            if (path := place / f"{name}{suffix}").is_file():
                return path
    raise FileNotFoundError(f"there is no {name}.arff in {folder}; put it there with {name}.xml")
