"""The peer: one-vs-rest logistic regression by liblinear, tuned on the validation rows."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, normalize

from objadapt._data.labels import as_codes
from objadapt._utils.validation import FloatArray
from objadapt.experiments.protocol import Parts
from objadapt.metrics.by_name import MEASURES
from objadapt.multilabel import fit_thresholds

# The values of C for rows as they are, and for rows of unit length.
GRID = {False: (0.01, 0.1, 1.0), True: (0.1, 0.3, 1.0, 3.0, 10.0, 100.0)}
_CERTAIN = 20.0  # the size of the score of a label that never varies in training
_PARAMETERS = frozenset(LogisticRegression().get_params())  # scikit-learn is replacing several


def one_vs_rest(
    X: Any, Y: FloatArray, C: float = 1.0, intercept_scaling: float = 1.0
) -> tuple[FloatArray, FloatArray]:
    """Fit one liblinear model a label. Return (features, labels) coefficients and intercepts.

    scikit-learn 1.12 is to drop liblinear. Without it, Newton's method minimises its objective.
    """
    coef, intercept = np.zeros((X.shape[1], Y.shape[1])), np.empty(Y.shape[1])
    model = LogisticRegression(**({"alpha": 1 / C} if "alpha" in _PARAMETERS else {"C": C}))
    if has_liblinear := "intercept_scaling" in _PARAMETERS:
        model.set_params(
            solver="liblinear", tol=1e-3, intercept_scaling=intercept_scaling, random_state=0
        )
    else:
        model.set_params(solver="newton-cg", fit_intercept=False)
        constant = np.full((len(Y), 1), intercept_scaling)
        X = sparse.hstack([X, constant], "csr") if sparse.issparse(X) else np.hstack([X, constant])
    for label, y in enumerate(Y.T):
        seen = ~np.isnan(y)
        if not (0 in y and 1 in y):
            intercept[label] = _CERTAIN if 1 in y else -_CERTAIN
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(liblinear|intercept_scaling)", FutureWarning)
            found = model.fit(X if seen.all() else X[seen], y[seen]).coef_[0]
        coef[:, label] = found[: len(coef)]
        intercept[label] = model.intercept_[0] if has_liblinear else found[-1] * intercept_scaling
    return coef, intercept


def tuned_logistic(split: Parts, measures: Sequence[str]) -> dict[str, float]:
    """Return each measure on the test rows, for the setting that is best at it on validation.

    The grid is fitted once for all measures. For a measure of labels, thresholds are tuned on the
    validation scores by the routine that our own rankers use.
    """
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in measures}
    for on_val, on_test in grid_scores(split):
        for name in measures:
            measure = MEASURES[name]
            answers: list[Any] = [on_val, on_test]
            if measure.needs_labels:
                thresholds = fit_thresholds(name, on_val, as_codes("Y", split.Y_val))
                answers = [thresholds.apply(scores) for scores in answers]
            val, test = map(measure.function, (split.Y_val, split.Y_test), answers)
            results[name].append((val if measure.greater_is_better else -val, test))
    return {name: max(pairs, key=lambda pair: pair[0])[1] for name, pairs in results.items()}


def grid_scores(split: Parts) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield the validation and the test scores for each setting."""
    parts = [sparse.csr_matrix(X) for X in (split.X_train, split.X_val, split.X_test)]
    if parts[0].count_nonzero() > np.prod(parts[0].shape) / 2:
        parts, scaler = [X.toarray() for X in parts], StandardScaler()
    else:
        scaler = MaxAbsScaler()
    scaler.fit(parts[0])
    for unit_rows, strengths in GRID.items():
        scaled = map(scaler.transform, parts)
        train, val, test = map(normalize, scaled) if unit_rows else scaled
        for C in strengths:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                # liblinear penalises the intercept; a larger constant feature frees it.
                coef, intercept = one_vs_rest(train, split.Y_train, C=C, intercept_scaling=10)
            yield val @ coef + intercept, test @ coef + intercept
