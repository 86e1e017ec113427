"""Multi-label rankers."""

from objadapt.multilabel._limo import LIMO

__all__ = ["LIMO"]
