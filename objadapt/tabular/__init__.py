"""Raw columns in; a fitted model, its predictions and its measures out."""

from objadapt.tabular._model import TableModel

__all__ = ["TableModel"]
