"""What the rankers share as scikit-learn classifiers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import as_floats
from objadapt._data.containers import in_order
from objadapt._data.features import read_features_for
from objadapt._utils.validation import FloatArray, IndexArray, check_choice
from objadapt.metrics.scoring import class_accuracy, label_accuracy
from objadapt.multilabel._calibration import Calibration, calibrate, calibrate_classes
from objadapt.multilabel._data import TrainingData
from objadapt.multilabel._thresholds import LABEL_MEASURES, Thresholds, fit_thresholds


class HeldOut(NamedTuple):
    """Some training rows, and their scores. The first `n_unseen` had no part in those at all."""

    rows: IndexArray
    scores: FloatArray
    n_unseen: int | None = None


def _is_calibrated(model: "BaseRanker") -> bool:
    fitted = hasattr(model, "classes_")
    if (model._calibration if fitted else model.threshold) is None:
        raise AttributeError(
            "a ranker with threshold=None, or one that objadapt 0.1.0 fitted, has no "
            "probabilities; fit it with threshold='micro_f1'"
        )
    return True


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
    _calibration: Calibration | None = None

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

    @available_if(_is_calibrated)
    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return each label's probability, or each class's after a fit to a 1-D y.

        They are calibrated on rows that were held out in `fit`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples, n_classes)
        """
        check_is_fitted(self)
        assert self._calibration is not None
        logits = self._calibration(self._scores(read_features_for(self, X, reset=False)))
        return special.expit(logits) if self.multilabel_ else special.softmax(logits, axis=1)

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

    def _finish(self, data: TrainingData, held_out: HeldOut | None) -> Self:
        """Fit the probabilities and the thresholds, and set what every fitted ranker has."""
        calibration = thresholds = None
        if held_out is not None and self.threshold is not None:
            rows, scores, n_unseen = held_out
            if not np.isfinite(scores).all():
                raise ValueError("the scores are not finite; use smaller weights or features")
            seen = data.codes[rows], None if data.weights is None else data.weights[rows]
            if data.multilabel:
                weights = None if seen[1] is None else seen[1][:n_unseen]
                calibration = calibrate(scores[:n_unseen], seen[0][:n_unseen], weights, data.codes)
                first = None if self.threshold == "macro_f1" else calibration  # it has offsets
                thresholds = fit_thresholds(
                    self.threshold, first(scores) if first else scores, *seen
                )
                thresholds.calibration = first
                thresholds.by_label[~(data.codes == 0).any(axis=0)] = -np.inf
                thresholds.by_label[~(data.codes == 1).any(axis=0)] = np.inf
            else:
                calibration = calibrate_classes(scores, *seen)
        for name in ("feature_names_in_", "_target_names"):
            self.__dict__.pop(name, None)
        self.__dict__.update(data.attributes, thresholds_=thresholds, _calibration=calibration)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags
