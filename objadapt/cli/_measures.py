"""How well a model does on a table's rows."""

import contextlib

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.datasets.table import Table
from objadapt.metrics.by_name import MEASURES
from objadapt.tabular._model import TableModel

_HIGHER_IS_BETTER = {"accuracy": True, "r2": True, "rmse": False} | {
    name: measure.greater_is_better for name, measure in MEASURES.items()
}
_FOR_ONE_LABEL = ("macro_auc", "hamming_loss", "micro_f1")  # the others compare labels in a row


def better(name: str) -> str:
    """Say in which direction a measure improves."""
    return "higher" if _HIGHER_IS_BETTER[name] else "lower"


def measure(model: TableModel, table: Table) -> dict[str, float]:
    """Return each measure that is defined on these rows. Blank targets are left out."""
    truth, (guess, scores) = model._truth(table), model._respond(table)
    weight = np.ones(len(table)) if table.sample_weight is None else table.sample_weight
    counted = ~np.isnan(truth) & (weight > 0)[:, None]
    if not counted.any():
        raise ValueError(f"{table.source} has no row with a target; there is nothing to measure")
    if model.kind_ == "numbers":
        return _errors(truth, guess, counted * weight[:, None])
    if not np.isin(truth[counted], (0, 1)).all():
        raise ValueError(
            f"{table.source}: the model predicts 0 or 1, but a target is another number"
        )
    results = {}
    if model.kind_ == "classes" or truth.shape[1] == 1:
        right = (truth == guess).all(axis=1)
        results["accuracy"] = float(np.average(right, weights=weight * counted.any(axis=1)))
    for name in _FOR_ONE_LABEL if truth.shape[1] == 1 else MEASURES:
        function, _, needs_labels = MEASURES[name]
        with contextlib.suppress(ValueError):  # it is undefined, as AUC is without a positive
            output = guess if needs_labels else scores
            results[name] = function(truth, output, sample_weight=table.sample_weight)
    return results


def _errors(truth: FloatArray, guess: FloatArray, weight: FloatArray) -> dict[str, float]:
    """Return the mean R² of the targets that vary, and the RMSE over all cells."""
    truth = np.where(weight > 0, truth, 0)
    errors = (weight * (truth - guess) ** 2).sum(axis=0)
    total = weight.sum(axis=0)
    mean = (weight * truth).sum(axis=0) / np.where(total > 0, total, 1)
    spread = (weight * (truth - mean) ** 2).sum(axis=0)
    varies = spread > 1e-24 * total * mean**2
    r2 = {"r2": float(np.mean(1 - errors[varies] / spread[varies]))} if varies.any() else {}
    return r2 | {"rmse": float(np.sqrt(errors.sum() / total.sum()))}
