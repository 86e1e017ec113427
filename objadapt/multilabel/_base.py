"""What the rankers share as scikit-learn classifiers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from objadapt._utils.validation import FloatArray, as_floats, check_choice, check_sample_weight
from objadapt.metrics._inputs import MISSING, as_codes, check_same_shape
from objadapt.multilabel._data import TrainingData, is_observed, read_features, read_targets
from objadapt.multilabel._thresholds import LABEL_MEASURES, Thresholds


class BaseRanker(ClassifierMixin, BaseEstimator, ABC):
    """A model with one score a label, and the parameters `weights` and `threshold`.

    A subclass's `fit` reads its input with `read_training_data`, learns, and ends with `_finish`.
    """

    weights: Any
    threshold: str | None
    classes_: NDArray[Any]
    multilabel_: bool
    thresholds_: Thresholds | None

    @abstractmethod
    def _scores(self, X: Any) -> FloatArray:
        """Return a new (rows, labels) array for checked features, dense or CSR."""

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Score each label of each row; a higher score says that the label is more likely.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            After a fit to a 1-D y of two classes the shape is (n_samples,), and a positive score
            stands for ``classes_[1]``.
        """
        check_is_fitted(self)
        scores = self._read_and_score(X)
        if not self.multilabel_ and len(self.classes_) == 2:
            return scores[:, 1] - scores[:, 0]
        return scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict each row's labels, or its class after a fit to a 1-D y.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples,)
            0 or 1 for each label, or one of `classes_`.
        """
        scores = self.decision_function(X)
        if not self.multilabel_:
            return self.classes_[(scores > 0) * 1 if scores.ndim == 1 else scores.argmax(axis=1)]
        if self.thresholds_ is None:
            raise NotFittedError(
                f"this {type(self).__name__} was fitted with threshold=None, so it has scores "
                "only; call decision_function, or fit again with threshold='micro_f1'"
            )
        return self.thresholds_.apply(scores)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of rows whose observed targets are all predicted rightly.

        This is scikit-learn's accuracy. For many labels, `objadapt.metrics` says more.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features.
        y : array-like of shape (n_samples, n_labels) or (n_samples,)
            The true labels or classes. NaN is left out.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.
        """
        guess = self.predict(X)
        truth = as_codes("y", y) if self.multilabel_ else read_targets(y)
        if not self.multilabel_ and truth.shape[1:] == (1,):
            truth = np.where(truth == MISSING, np.nan, truth).ravel()
        check_same_shape("y", truth, "the prediction", guess)
        weights = check_sample_weight(sample_weight, len(truth))
        weights = np.ones(len(truth)) if weights is None else weights
        seen = truth.min(axis=1) < MISSING if self.multilabel_ else is_observed(truth)
        if not weights[seen].any():
            raise ValueError("y is NaN in every row that has weight; give some observed targets")
        if self.multilabel_:
            right = ((truth == guess) | (truth == MISSING)).all(axis=1)
            return float(np.average(right[seen], weights=weights[seen]))
        return float(accuracy_score(truth[seen].tolist(), guess[seen], sample_weight=weights[seen]))

    def _read_and_score(self, X: Any) -> FloatArray:
        return self._scores(read_features(self, X, reset=False))

    def _checked_weights(self, terms: tuple[str, ...]) -> FloatArray:
        """Return `weights` as an array, one for each of `terms`; check `threshold` too."""
        check_choice("threshold", self.threshold, (*LABEL_MEASURES, None))
        if isinstance(self.weights, Mapping):
            raise TypeError(f"weights must be a sequence in the order {', '.join(terms)}")
        weights = as_floats("weights", self.weights, ndim=1)
        if len(weights) != len(terms):
            raise ValueError(
                f"weights has {len(weights)} values; give {len(terms)}: {', '.join(terms)}"
            )
        if (weights < 0).any():
            raise ValueError(f"weights must not be negative; got {weights.tolist()}")
        if not weights.any():
            raise ValueError("weights are all zero; at least one must be above zero")
        return weights

    def _with_weights(self, weights: ArrayLike) -> Self:
        """Return an unfitted copy with other weights."""
        values = tuple(as_floats("weights", weights, ndim=1).tolist())
        return clone(self).set_params(weights=values)

    def _finish(self, data: TrainingData, thresholds: Thresholds | None) -> Self:
        """Set the attributes that every fitted ranker has."""
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(data.attributes, thresholds_=thresholds)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
