"""Kinds of column whose cell becomes several numbers: dates, tags and text.

Each has `kind`, the `labels` of those numbers, and `transform`, from cells to a row for each.
"""

from typing import TypeAlias

from objadapt.datasets.expanders.dates import Dates
from objadapt.datasets.expanders.tags import Tags
from objadapt.datasets.expanders.text import Terms

Expander: TypeAlias = Dates | Tags | Terms
