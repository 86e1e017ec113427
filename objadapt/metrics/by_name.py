"""The measures by name."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from objadapt._utils.validation import check_choice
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
ALL_MEASURES = MEASURES | NUMERIC_MEASURES


def find_measure(name: Any, among: Mapping[str, Measure] = ALL_MEASURES) -> Measure | None:
    """Return the measure of that name, which may also be such as "precision_at_3"; or None."""
    if not isinstance(name, str):
        return None
    if found := re.fullmatch("precision_at_([1-9][0-9]{0,8})", name):
        return Measure(partial(_ranking.precision_at_k, k=int(found[1])), True, False)
    return among.get(name)


def check_measure(argument: str, name: Any, among: Mapping[str, Measure] = ALL_MEASURES) -> Measure:
    """Return the measure of that name, or raise an error that lists the names."""
    measure = find_measure(name, among)
    if measure is None:
        check_choice(argument, name, [*among, "precision_at_3"])
    assert measure is not None
    return measure
