"""What the training table was like, so that a new one is read in the same way and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt.datasets.columns import keep_marks
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import Table, warn
from objadapt.datasets.words import counted, listed, shown
from objadapt.tabular.plan import TablePlan

_MOST_REMARKS = 5


@storable("TableHabits")
@dataclass(frozen=True, eq=False)
class Habits:
    """The words for no value, the decimal marks, and the range of each column of numbers."""

    missing: Sequence[str] | None = None
    marks: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    optional: list[str] = field(default_factory=list)
    """Text, dates and the like, which a new table may lack."""

    @classmethod
    def of(cls, plan: TablePlan) -> Self:
        """Note the habits of a plan's table."""
        table, features, ranges = plan.table, plan.features, {}
        marks = {t.names[j]: mark for t in (table, plan.answers) for j, mark in t.marks.items()}
        for name in features.names if isinstance(table.values, np.ndarray) else ():
            if features.kind(name) == "number" and (j := table.find(name)) not in table.levels:
                low, high = (float(f.reduce(table.values[:, j])) for f in (np.fmin, np.fmax))
                if low < high:
                    ranges[name] = low, high
        return cls(table.missing, marks, ranges, plan.optional)

    def options(self) -> ReadOptions:
        """Return the options that read a new table like the training one."""
        return ReadOptions(missing=self.missing, marks=self.marks)

    def applied(self, table: Table) -> Table:
        """Return a table under the model's names, with a blank column for each that it may lack."""
        keep_marks(
            table,
            {table.names[j]: m for n, m in self.marks.items() if (j := table.find(n)) is not None},
        )
        if not (absent := [name for name in self.optional if table.find(name) is None]):
            return table
        warn(
            f"{table.source} lacks the column {listed(absent)}, which counts as blank in every row"
        )
        blanks = np.full((len(table), len(absent)), np.nan)
        if isinstance(table.values, np.ndarray):
            values = np.hstack([table.values, blanks])
        else:
            from scipy import sparse

            values = sparse.csr_array(sparse.hstack([table.values, blanks]))
        return replace(table, names=table.names + absent, values=values)

    def remark_on_range(self, table: Table, features: Encoding, X: Any) -> None:
        """Warn of values that lie further outside the training range than it is wide."""
        if not self.ranges:
            return
        spans, names = features.spans(), list(self.ranges)
        values = X[:, [spans[name].start for name in names]]
        values = values if isinstance(values, np.ndarray) else values.toarray()
        low, high = np.array(list(self.ranges.values())).T
        far = (values < 2 * low - high) | (values > 2 * high - low)
        for j in np.flatnonzero(far.any(axis=0))[:_MOST_REMARKS]:
            warn(
                f"{table.source}: in {counted(int(far[:, j].sum()), 'row')}, {shown(names[j])} "
                f"lies far outside its training range of {low[j]:g} to {high[j]:g}, as "
                f"{values[far[:, j].argmax(), j]:g} does; is it in the same unit?"
            )
