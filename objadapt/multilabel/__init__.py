"""Multi-label rankers."""

from objadapt.multilabel._limo import LIMO
from objadapt.multilabel._margin_ranker import MarginRanker
from objadapt.multilabel._thresholds import fit_thresholds as fit_thresholds

__all__ = ["LIMO", "MarginRanker"]
