"""How `AdaptBoost` trains the arms of a search."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

_WARM_SHARE = 1 / 4  # of n_rounds, without elements to mix
_MORE_ROWS_SHARE = 1 / 2  # of n_rounds, for rows that the elements have not seen


class ArmTrainer:
    """Prepares `base`, an unfitted AdaptBoost, once; the models that it returns share that work."""

    def __init__(
        self,
        base: Any,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        mode: str,
        elements: Sequence[Any] | None,
    ) -> None:
        self.base, self.X, self.mode, self.given = base, X, mode, elements is not None
        self.features = base._prepare(X, y, sample_weight)
        if self.given or mode != "boost":
            base._use_elements(elements if self.given else [], X, self.features)

    def __call__(self, weights: ArrayLike, nearest: Any) -> Any:
        base = self.base
        theirs = None if self.mode == "refit" else getattr(nearest, "_data", None)
        if theirs is not base._data and not self.given and base._data.extends(theirs):
            return self._on_more_rows(weights, nearest)
        if not hasattr(base, "elements_"):  # only now, since a final model does without
            base._use_elements(None, self.X, self.features)
        parent = nearest._ensemble if theirs is base._data else None
        if self.mode == "boost" and base.elements_:
            n_rounds = base._rounds()
        else:
            n_rounds = base._rounds(1 if parent is None else _WARM_SHARE)
        return base._sibling(weights)._boost(parent, n_rounds)

    def _on_more_rows(self, weights: ArrayLike, nearest: Any) -> Any:
        """Carry on from a model that was fitted to some of these rows, and keep its elements."""
        model = self.base._sibling(weights)
        model._use_elements(nearest.elements_, self.X, self.features)
        return model._boost(nearest._ensemble, model._rounds(_MORE_ROWS_SHARE))
