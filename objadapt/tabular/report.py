"""What `fit` reports on the held-out rows: the measures, their noise, and which columns matter."""

import contextlib
from typing import Any

import numpy as np
from scipy import sparse

from objadapt._utils.validation import FloatArray, is_sparse
from objadapt.datasets.table import Table
from objadapt.metrics.by_name import check_measure
from objadapt.tabular._model import TableModel
from objadapt.tabular.prepared import Answers

_RESAMPLES = 40
_MOST_SCORES = 100_000  # in a resample; the noise of more rows follows from theirs
_MOST_ROWS, _MOST_COLUMNS = 2000, 100  # to shuffle


def mean_answers(kind: str, Y: FloatArray, weight: Any, n_rows: int) -> Answers:
    """Return the answers of a model that knows only the mean of the training targets `Y`."""
    mean = np.ma.filled(np.ma.average(np.ma.masked_invalid(Y), axis=0, weights=weight), 0)
    scores = np.tile(mean, (n_rows, 1))
    if kind == "numbers":
        return Answers(scores, scores)
    likeliest = np.arange(len(mean)) == mean.argmax()
    guess = likeliest if kind == "classes" and len(mean) > 1 else mean > 0.5
    return Answers(np.tile(guess * 1.0, (n_rows, 1)), scores, scores)


def _value(name: str, truth: FloatArray, answers: Answers, weight: Any, rows: Any) -> float:
    function, _, needs_labels = check_measure("prefer", name)
    given = answers.guess if needs_labels else answers.scores
    return function(
        truth[rows], given[rows], sample_weight=None if weight is None else weight[rows]
    )


def noise_of_difference(
    name: str, truth: FloatArray, first: Answers, second: Answers, weight: Any
) -> float | None:
    """Return the standard error of the difference in a measure, by the bootstrap over the rows."""
    n, rng, differences = len(truth), np.random.default_rng(0), []
    size = min(n, max(_MOST_SCORES // truth.shape[1], 100))
    for _ in range(_RESAMPLES):
        rows = rng.integers(n, size=size)
        with contextlib.suppress(ValueError):  # it is undefined on these rows
            a, b = (_value(name, truth, each, weight, rows) for each in (first, second))
            differences.append(a - b)
    return float(np.std(differences, ddof=1) * (size / n) ** 0.5) if len(differences) > 5 else None


def importances(model: TableModel, test: Table, name: str) -> dict[str, float]:
    """Return how much worse a measure gets when each column is shuffled, if they are few."""
    spans = model._features.spans()
    if len(spans) > _MOST_COLUMNS:
        return {}
    test = test.take(np.arange(len(test))[:: len(test) // _MOST_ROWS + 1])
    X, ids, truth = model._encode(test), model._task_ids(test), model._truth(test)
    order = np.random.default_rng(0).permutation(len(test))
    sign = 1 if check_measure("prefer", name).greater_is_better else -1

    def value(X: Any, ids: dict[str, Any]) -> float:
        return sign * _value(name, truth, model._answer(X, ids), test.sample_weight, slice(None))

    def shuffled(span: slice) -> Any:
        parts = [X[:, : span.start], X[order][:, span], X[:, span.stop :]]
        return sparse.csr_array(sparse.hstack(parts)) if is_sparse(X) else np.hstack(parts)

    whole = value(X, ids)
    found = {column: whole - value(shuffled(span), ids) for column, span in spans.items()}
    if ids:
        found[str(model.task_column)] = whole - value(X, {"task": ids["task"][order]})
    return dict(sorted(found.items(), key=lambda item: -item[1]))
