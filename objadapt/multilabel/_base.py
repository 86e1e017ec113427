"""What the rankers share as scikit-learn classifiers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import as_floats
from objadapt._data.containers import in_order
from objadapt._data.features import read_features_for
from objadapt._utils.validation import FloatArray, check_choice
from objadapt.metrics.scoring import class_accuracy, label_accuracy
from objadapt.multilabel._data import TrainingData
from objadapt.multilabel._thresholds import LABEL_MEASURES, Thresholds


class BaseRanker(ClassifierMixin, BaseEstimator, ABC):
    """A model with one score a label, and the parameters `weights` and `threshold`.

    A subclass's `fit` reads its input with `read_training_data`, learns, and ends with `_finish`.
    """

    threshold_param = "threshold"  # see SearchHooks
    weights: Any
    threshold: str | None
    classes_: NDArray[Any]
    multilabel_: bool
    thresholds_: Thresholds | None
    _target_names: list[str] | None = None  # set only by a frame of labels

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
        return self._decision(self._scores(read_features_for(self, X, reset=False)))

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
        return self._prediction(self.decision_function(X))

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
        if self.multilabel_:
            return label_accuracy(in_order("y", y, self._target_names), guess, sample_weight)
        return class_accuracy(y, guess, sample_weight)

    def _decision(self, scores: FloatArray) -> FloatArray:
        is_binary = not self.multilabel_ and len(self.classes_) == 2
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def _prediction(self, scores: FloatArray) -> NDArray[Any]:
        if not self.multilabel_:
            return self.classes_[(scores > 0) * 1 if scores.ndim == 1 else scores.argmax(axis=1)]
        if self.thresholds_ is None:
            raise NotFittedError(
                f"this {type(self).__name__} was fitted with threshold=None, so it has scores "
                "only; call decision_function, or fit again with threshold='micro_f1'"
            )
        return self.thresholds_.apply(scores)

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
        for name in ("feature_names_in_", "_target_names"):
            self.__dict__.pop(name, None)
        self.__dict__.update(data.attributes, thresholds_=thresholds)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
