"""Multi-label rankers."""

from objadapt.multilabel._limo import LIMO
from objadapt.multilabel._margin_ranker import MarginRanker

__all__ = ["LIMO", "MarginRanker"]
