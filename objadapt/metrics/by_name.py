"""The measures by name."""

from collections.abc import Callable
from typing import NamedTuple

from objadapt.metrics import _labels, _numbers, _ranking


class Measure(NamedTuple):
    """A measure, its direction, and whether it judges 0/1 labels instead of scores."""

    function: Callable[..., float]
    greater_is_better: bool
    needs_labels: bool


MEASURES = {
    "ranking_loss": Measure(_ranking.ranking_loss, False, False),
    "coverage": Measure(_ranking.coverage, False, False),
    "average_precision": Measure(_ranking.average_precision, True, False),
    "one_error": Measure(_ranking.one_error, False, False),
    "instance_auc": Measure(_ranking.instance_auc, True, False),
    "macro_auc": Measure(_ranking.macro_auc, True, False),
    "micro_auc": Measure(_ranking.micro_auc, True, False),
    "hamming_loss": Measure(_labels.hamming_loss, False, True),
    "instance_f1": Measure(_labels.instance_f1, True, True),
    "macro_f1": Measure(_labels.macro_f1, True, True),
    "micro_f1": Measure(_labels.micro_f1, True, True),
}
NUMERIC_MEASURES = {
    "r2": Measure(_numbers.r2, True, False),
    "rmse": Measure(_numbers.rmse, False, False),
}
