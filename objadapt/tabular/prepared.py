"""An estimator with the preparation of its features and targets, and its answers in one form."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.tabular._scaling import Scaling
from objadapt.tabular.targets import TargetKind


class Answers(NamedTuple):
    """For each row and encoded target: the prediction, its score, and its probability if known."""

    guess: FloatArray
    scores: FloatArray
    probabilities: FloatArray | None = None


class Rows(NamedTuple):
    """Encoded training rows. `ids` is the ``task=`` argument, or empty."""

    X: Any
    Y: FloatArray
    weight: FloatArray | None
    ids: dict[str, Any]

    def take(self, rows: IndexArray) -> "Rows":
        """Return some of the rows."""
        weight = None if self.weight is None else self.weight[rows]
        return Rows(self.X[rows], self.Y[rows], weight, {k: v[rows] for k, v in self.ids.items()})


@storable("TableEachTarget")
class EachTarget(BaseEstimator):
    """A copy of a multi-task `estimator` for each target, since a row with an id has only one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: FloatArray, sample_weight: Any = None, *, task: Any) -> Self:
        """Fit the copies, as `estimators_`."""
        self.estimators_ = [
            clone(self.estimator).fit(X, each, sample_weight, task=task) for each in y.T
        ]
        return self

    def predict(self, X: Any, *, task: Any) -> FloatArray:
        """Return a column for each target."""
        return np.column_stack([each.predict(X, task=task) for each in self.estimators_])


@storable("TablePrepared")
@dataclass(eq=False, repr=False)
class Prepared:
    """A fitted estimator. A regressor has standardised features and targets."""

    estimator: Any
    kind: TargetKind
    n_outputs: int
    scaling: Scaling | None
    target_scaling: Scaling | None

    @classmethod
    def fit(cls, estimator: Any, kind: TargetKind, rows: Rows, unscaled: Any = None) -> Self:
        """Fit a copy of `estimator`. The `unscaled` columns have a scale of their own."""
        is_regressor = not is_classifier(estimator)
        scaling = Scaling.learn(rows.X, standardise=is_regressor, unscaled=unscaled)
        targets = Scaling.learn(rows.Y, standardise=True) if is_regressor else None
        self = cls(None, kind, rows.Y.shape[1], scaling, targets)
        return self.refitted(estimator, rows._replace(X=scaling.apply(rows.X)))

    def refitted(self, estimator: Any, rows: Rows) -> Self:
        """Return another estimator under the same preparation, given features that have had it."""
        if self.target_scaling is not None:
            y = self.target_scaling.apply(rows.Y, fill=False)
            y = y[:, 0] if rows.ids and y.shape[1] == 1 else y
        else:
            y = class_codes(rows.Y) if self.kind == "classes" else rows.Y
        with warnings.catch_warnings():
            if self.scaling is not None and not self.scaling.centred:  # its grid is ours
                warnings.filterwarnings("ignore", ".*the error still falls there", UserWarning)
            fitted = clone(estimator).fit(rows.X, y, sample_weight=rows.weight, **rows.ids)
        return type(self)(fitted, self.kind, self.n_outputs, self.scaling, self.target_scaling)

    def answer(self, X: Any, ids: dict[str, Any]) -> Answers:
        """Answer for encoded rows, which may end in columns that the estimator never saw."""
        if self.scaling is not None:
            width = len(self.scaling.mean)
            X = self.scaling.apply(X if X.shape[1] == width else X[:, :width])
        return self.answer_prepared(X, ids)

    def answer_prepared(self, X: Any, ids: dict[str, Any]) -> Answers:
        """Answer for rows that are filled and scaled."""
        model, n = self.estimator, X.shape[0]
        guess = scores = model.predict(X, **ids).reshape(n, -1)
        if hasattr(model, "decision_function"):
            scores = model.decision_function(X, **ids).reshape(n, -1)
        probabilities = None
        if self.target_scaling is not None:
            guess = scores = self.target_scaling.undo(guess)
            if self.kind != "numbers":  # a regression on 0 and 1
                guess, scores, probabilities = guess > 0.5, scores - 0.5, guess.clip(0, 1)
        elif self.kind != "numbers":
            probabilities = self._probabilities(X, ids)
            if self.kind == "classes":
                scores = self._class_scores(scores)
                guess = scores > 0
        return Answers(guess.astype(float), scores, probabilities)

    def _probabilities(self, X: Any, ids: dict[str, Any]) -> FloatArray | None:
        if not hasattr(self.estimator, "predict_proba"):
            return None
        found = self.estimator.predict_proba(X, **ids)
        if isinstance(found, list):  # as scikit-learn's forests give labels
            return np.column_stack([each[:, -1] for each in found])
        if found.shape[1] == self.n_outputs:
            return found
        if self.n_outputs == 1:
            return found[:, -1:]
        full = np.zeros((len(found), self.n_outputs))
        full[:, self.estimator.classes_.astype(np.intp)] = found
        return full

    def _class_scores(self, scores: FloatArray) -> FloatArray:
        """Give the classes that the training rows lacked a score below all others."""
        if scores.shape[1] == self.n_outputs:
            return scores
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        full = np.repeat(scores.min(axis=1, keepdims=True) - 1, self.n_outputs, axis=1)
        full[:, self.estimator.classes_.astype(np.intp)] = scores
        return full


def class_codes(Y: FloatArray) -> FloatArray:
    """Return the class of each encoded row."""
    return Y @ np.arange(Y.shape[1]) if Y.shape[1] > 1 else Y[:, 0]
