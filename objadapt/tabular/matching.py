"""Find a model's columns in a new table."""

import dataclasses

import numpy as np

from objadapt.datasets.table import Table, warn
from objadapt.datasets.words import listed


def with_names(table: Table, layouts: list[list[str]], model_is_named: bool) -> Table:
    """Return `table` with the model's column names, by position unless both sides have names.

    `layouts` lists the sets of columns that a table without names may have, in order.
    """
    if table.open_ended:
        return _padded(table, layouts[0], layouts[-1])
    if table.named and (model_is_named or None not in map(table.find, layouts[-1])):
        return table
    for names in layouts:
        if len(names) == len(table.names):
            if table.named or model_is_named:
                who = table.source if model_is_named else "the model's training data"
                warn(f"{who} has no column names, so columns are matched by position")
            return dataclasses.replace(table, names=names)
    widths = " or ".join(map(str, dict.fromkeys(map(len, layouts))))
    raise ValueError(
        f"{table.source} has {len(table.names)} columns; without names on both sides they are "
        f"matched by position, which needs {widths}, in the order of the training data"
    )


def _padded(table: Table, names: list[str], features: list[str]) -> Table:
    """Add the columns of zeros that a LIBSVM file does not mention."""
    from scipy import sparse

    if not all(map(str.isdigit, features)):
        raise ValueError(
            f"{table.source} is a LIBSVM file and the training data was not; convert it"
        )
    present = set(table.names)
    if "0" in present and "0" not in names:
        warn(
            f"{table.source} counts its indices from 0, and the training data had no index 0; if "
            "that counted from 1, every feature is off by one"
        )
    absent = [name for name in names if name not in present and name != "target"]
    shape = (len(table), len(table.names) + len(absent))
    values = table.values
    wider = sparse.csr_array((values.data, values.indices, values.indptr), shape)
    return dataclasses.replace(table, names=table.names + absent, values=wider)


def require(table: Table, names: list[str], role: str) -> list[int]:
    """Return the columns with these names, or raise."""
    found = list(map(table.find, names))
    if absent := [name for name, j in zip(names, found, strict=True) if j is None]:
        raise ValueError(
            f"{table.source} lacks the {role} {listed(absent)}; add or rename columns. "
            f"It has {listed(table.names)}"
        )
    return np.array(found, int).tolist()
