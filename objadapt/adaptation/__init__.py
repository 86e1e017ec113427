"""Learn weights from A/B answers: the tuner, its loops around a trainer, and the search."""

from typing import TYPE_CHECKING, Any

from objadapt.adaptation._adapt import adapt
from objadapt.adaptation._protocol import Adaptable, SearchHooks
from objadapt.adaptation._tune import tune
from objadapt.adaptation.study import Tuner

if TYPE_CHECKING:
    from objadapt.adaptation.search import ObjectiveSearch

__all__ = ["Adaptable", "ObjectiveSearch", "SearchHooks", "Tuner", "adapt", "tune"]


def __getattr__(name: str) -> Any:
    if name == "ObjectiveSearch":  # on demand, since it alone needs scikit-learn
        from objadapt.adaptation.search import ObjectiveSearch

        return ObjectiveSearch
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
