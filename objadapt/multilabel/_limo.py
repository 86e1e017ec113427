"""LIMO, the multi-label learner whose two weights Ding and Zhou adapt."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from objadapt._data.splits import hold_out
from objadapt._utils.progress import progress_bar
from objadapt._utils.state import storable
from objadapt._utils.validation import (
    FloatArray,
    Seed,
    all_or_nothing,
    as_generator,
    check_choice,
    check_count,
    check_real,
    draw_seed,
)
from objadapt.domains import Domain, ShiftedBall
from objadapt.multilabel._base import BaseRanker, HeldOut
from objadapt.multilabel._calibration import is_tiny
from objadapt.multilabel._data import read_training_data
from objadapt.multilabel._limo_boost import LimoBoost
from objadapt.multilabel._limo_problem import LimoProblem
from objadapt.multilabel._offsets import fit_offsets

# (weights, step_size, n_steps, rng, progress bar) -> a model of the scaled features
_Training = Callable[[FloatArray, float, int, np.random.Generator, Any], FloatArray]


@storable("LIMO")
class LIMO(BaseRanker):
    """A linear multi-label ranker, trained by SGD on a label-wise and an instance-wise margin.

    This is the method of Wu and Zhou, "A unified view of multi-label performance measures" (2017).
    `MarginRanker` solves the same family of objectives more accurately.

    Parameters
    ----------
    weights : (float, float), default=(1.0, 1.0)
        The weight of the label-wise margin, which ranks the labels of a row, and that of the
        instance-wise margin, which ranks the rows of a label. (1, 0) is LIMO-label, and (0, 1)
        LIMO-inst.
    step_size : float, default=0.01
        The size of a step, between 0 and 1.
    n_epochs : int, default=10
        An epoch has as many steps as the rows times their rounded mean number of labels.
    threshold : {"micro_f1", "macro_f1", "instance_f1", "hamming_loss"} or None, default="micro_f1"
        The measure for which `predict`'s thresholds are fitted, on held-out rows. None fits neither
        thresholds nor probabilities, which saves a second, smaller fit.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, Generator, RandomState or None, default=None
        The source of the start and of the pairs.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        The coefficients of the raw features.
    intercept_ : ndarray of shape (n_labels,)
        Zero for a matrix of labels, where the thresholds take its place.
    classes_ : ndarray
        The classes of a 1-D y, or else the numbers of the label columns.
    multilabel_ : bool
        Whether y was a matrix of labels.
    thresholds_ : object or None
        What `predict` applies to the scores.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    # Boosting halves the steps, but each costs twice as much, so a search refits by default.
    adapt_modes: tuple[str, ...] = ("refit", "boost")

    def __init__(
        self,
        weights: ArrayLike = (1.0, 1.0),
        *,
        step_size: float = 0.01,
        n_epochs: int = 10,
        threshold: str | None = "micro_f1",
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.weights = weights
        self.step_size = step_size
        self.n_epochs = n_epochs
        self.threshold = threshold
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the scores and the thresholds.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features. Each is divided by its largest absolute value and none is centred, so
            standardise first any that varies little around a large mean.
        y : array-like or sparse matrix of shape (n_samples, n_labels), or (n_samples,)
            One 0/1 column a label, or one class a row. NaN targets are left out.
        sample_weight : array-like of shape (n_samples,), optional
            Rows are drawn in proportion to these.

        Returns
        -------
        self
        """
        self._settings()
        problem = LimoProblem(read_training_data(self, X, y, sample_weight))
        return self._fit(problem, problem.train)

    def weight_domain(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Domain:
        """Return the paper's domain for the two weights, ``ShiftedBall(2, 1.0)``."""
        return ShiftedBall(2, 1.0)

    def weight_trainer(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, mode: str
    ) -> Callable[[ArrayLike, Any], Self]:
        """Prepare the data once, for `ObjectiveSearch`.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        mode : {"refit", "boost"}
            "refit" trains each model as `fit` does. "boost" trains LIMO-label and LIMO-inst now,
            and builds each model from them by Adapt-Boost, in half of LIMO's steps.

        Returns
        -------
        callable
            ``train(weights, nearest)`` returns a new fitted LIMO. It ignores `nearest`.
        """
        check_choice("mode", mode, self.adapt_modes)
        template = self._with_weights((1.0, 1.0))
        _, step_size, n_epochs = template._settings()
        problem = LimoProblem(read_training_data(self, X, y, sample_weight))
        learn: _Training = problem.train
        if mode == "boost":
            rng, n_steps = as_generator(clone(self).random_state), n_epochs * problem.epoch
            with progress_bar(2 * n_steps, "LIMO elements", self.verbose, unit="step") as bar:
                # A stream of their own, or each arm would draw the pairs that they were fitted to.
                rng = np.random.default_rng(draw_seed(rng))
                elements = [problem.train(w, step_size, n_steps, rng, bar) for w in np.eye(2)]
            learn = LimoBoost(problem, elements).train

        def train(weights: ArrayLike, nearest: Any = None) -> Any:
            return template._with_weights(weights)._fit(problem, learn, 2 if mode == "boost" else 1)

        return train

    def _settings(self) -> tuple[FloatArray, float, int]:
        weights = self._checked_weights(("label-wise", "instance-wise"))
        check_real("weights", float(weights.max()), high=1e100)  # so that no sum can overflow
        return (
            weights,
            check_real("step_size", self.step_size, low=0, high=1, strict=True),
            check_count("n_epochs", self.n_epochs),
        )

    def _fit(self, problem: LimoProblem, learn: _Training, saving: int = 1) -> Self:
        weights, step_size, n_epochs = self._settings()
        problem.warn_if_idle(weights)
        rng, n_steps = as_generator(self.random_state), n_epochs * problem.epoch // saving
        with progress_bar(n_steps, "LIMO", self.verbose, unit="step") as bar:
            return self._adopt(problem, learn(weights, step_size, n_steps, rng, bar))

    def _adopt(self, problem: LimoProblem, model: FloatArray) -> Self:
        data = problem.data
        self.coef_ = problem.in_raw_units(model)
        self.intercept_ = np.zeros(len(model))
        if not data.multilabel:
            self.intercept_ = fit_offsets(problem.scaled @ model.T, data.codes, data.weights)
        return self._finish(
            data, None if self.threshold is None else self._held_out(problem, model)
        )

    def _held_out(self, problem: LimoProblem, model: FloatArray) -> HeldOut:
        """Score a third of the rows by a model of the others, unless `model` itself will do."""
        data, n_rows = problem.data, len(problem.data.codes)
        if is_tiny(np.ones(n_rows)) or data.overfits_little():
            return HeldOut(np.arange(n_rows), problem.scaled @ model.T + self.intercept_)
        weights, step_size, n_epochs = self._settings()
        rng = np.random.default_rng(0)
        train, test = hold_out(n_rows, n_rows // 3, rng)
        part = LimoProblem(data.take(train))
        with progress_bar(None, "LIMO", False) as bar:
            other = part.train(weights, step_size, n_epochs * part.epoch, rng, bar)
        return HeldOut(test, data.X[test] @ part.in_raw_units(other).T + self.intercept_)

    def _scores(self, X: Any) -> FloatArray:
        scores = X @ self.coef_.T
        scores += self.intercept_
        return scores
