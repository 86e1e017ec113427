"""How well encoded predictions match encoded targets."""

import contextlib

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.datasets.table import Table
from objadapt.metrics.by_name import MEASURES, NUMERIC_MEASURES
from objadapt.metrics.scoring import label_accuracy

_ALL = MEASURES | NUMERIC_MEASURES
_FOR_ONE_LABEL = ("macro_auc", "hamming_loss", "micro_f1")  # the others compare labels in a row


def better(name: str) -> str:
    """Say in which direction a measure improves."""
    return "higher" if name == "accuracy" or _ALL[name].greater_is_better else "lower"


def measure(
    table: Table, kind: str, truth: FloatArray, guess: FloatArray, scores: FloatArray
) -> dict[str, float]:
    """Return each measure that is defined on the rows of `table`. Blank targets are left out."""
    weight, results, one = table.sample_weight, {}, truth.shape[1] == 1
    known = truth[~np.isnan(truth) & (True if weight is None else weight[:, None] > 0)]
    if not len(known):
        raise ValueError(f"{table.source} has no row with a target; there is nothing to measure")
    if kind != "numbers" and not np.isin(known, (0, 1)).all():
        raise ValueError(
            f"{table.source}: the model predicts 0 or 1, but a target is another number"
        )
    if kind == "classes" or (kind == "labels" and one):
        results["accuracy"] = label_accuracy(truth, guess, weight)
    for name in NUMERIC_MEASURES if kind == "numbers" else _FOR_ONE_LABEL if one else MEASURES:
        function, _, needs_labels = _ALL[name]
        with contextlib.suppress(ValueError):  # it is undefined, as AUC is without a positive
            results[name] = function(truth, guess if needs_labels else scores, sample_weight=weight)
    return results
