"""MarginRanker, the default multi-label model."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from objadapt._core.rankers.margin import Targets
from objadapt._data.features import read_features_for
from objadapt._utils.parallel import Team, count_threads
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
)
from objadapt.domains import Box, Domain
from objadapt.multilabel._base import BaseRanker, HeldOut
from objadapt.multilabel._calibration import is_tiny
from objadapt.multilabel._data import read_training_data
from objadapt.multilabel._design import Array
from objadapt.multilabel._lbfgs import Minimum
from objadapt.multilabel._margin_problem import MarginProblem
from objadapt.multilabel._scorer import PreparedRows

_RANGES = {
    "labelwise": (0.3, 300.0),
    "instancewise": (0.03, 300.0),
    "top": (0.03, 300.0),
    "squared": (0.01, 10.0),
}
_ROUGH_FROM = 100_000  # targets; with fewer, the arms are not most of a search's time
_ROUGHER = 6  # times the tolerance; at 30 the search begins to choose worse weights
_ENOUGH_POSITIVES = 1000  # to hold out for thresholds that all labels share


@storable("MarginRanker")
class MarginRanker(BaseRanker):
    """A multi-label ranker that minimises a weighted sum of four convex losses.

    With scores F = ΦW of the prepared features Φ, it minimises ½|W|² plus four terms, each summed
    over the rows. `ObjectiveSearch` learns their weights from the measure that you prefer.

    Parameters
    ----------
    weights : four floats, default=(10.0, 0.3, 0.3, 0.03)
        The weights of the terms, each 0 or more. Raising all of them regularises less.

        - Label-wise: a row's positive labels should score 1 above its negative labels.
        - Instance-wise: a label's positive rows should score 1 above its negative rows.
        - Top: each positive label should beat the row's best negative ones (a softmax loss).
        - Squared: the scores should be close to the 0/1 targets.
    kernel : {None, "rbf"}, default=None
        "rbf" adds a Gaussian kernel to the linear one. It is slower, and helps most with a few
        dense features.
    threshold : {"micro_f1", "macro_f1", "instance_f1", "hamming_loss"} or None, default="micro_f1"
        The measure for which `predict`'s thresholds are fitted, on out-of-fold scores. None fits
        neither thresholds nor probabilities, which is faster.
    n_landmarks : int, default=1024
        The kernel is exact up to this many rows. Beyond, it is anchored at a random sample of this
        many (Nyström's method).
    tol : float, default=1e-3
        Stop after two steps in a row that each lower the objective by less than this share, or
        after one if it is above 5e-3. Below 1e-5 the solver works in float64; 1e-14 gives the
        optimum to many digits.
    max_iter : int, default=1000
        The most iterations of one fit. Reaching it gives a ConvergenceWarning.
    n_jobs : int, optional
        The number of threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, Generator, RandomState or None, default=None
        The source of the thresholds' folds and of the landmarks.

    Attributes
    ----------
    coef_ : ndarray of shape (n_labels, n_features)
        The linear coefficients of the prepared features, which do not depend on the units of the
        raw ones. A feature that was constant has 0.
    objective_ : float
        The objective at the solution.
    n_iter_ : int
        The iterations of the fit to all rows.
    classes_ : ndarray
        The classes of a 1-D y, or else the numbers of the label columns.
    multilabel_ : bool
        Whether y was a matrix of labels.
    thresholds_ : object or None
        What `predict` applies to the scores.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import objadapt as oa
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(300, random_state=0)
    >>> oa.MarginRanker(random_state=0).fit(X, Y).predict(X).shape
    (300, 5)
    """

    adapt_modes: tuple[str, ...] = ("warm",)
    n_features_in_: int

    def __init__(
        self,
        weights: ArrayLike = (10.0, 0.3, 0.3, 0.03),
        *,
        kernel: str | None = None,
        threshold: str | None = "micro_f1",
        n_landmarks: int = 1024,
        tol: float = 1e-3,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.weights = weights
        self.kernel = kernel
        self.threshold = threshold
        self.n_landmarks = n_landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the scores and the thresholds.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Raw features. They are standardised if most values are non-zero. Otherwise they stay
            sparse and are weighted like word counts, except numeric columns that are rarely 0.
        y : array-like or sparse matrix of shape (n_samples, n_labels), or (n_samples,)
            One 0/1 column a label, or one class a row. NaN targets are left out of every term.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight 2 counts as two rows.

        Returns
        -------
        self
        """
        self._checked_weights(tuple(_RANGES))
        return self._fit(self._prepare(X, y, sample_weight), None)

    def weight_domain(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Domain:
        """Return the ranges of the four weights, as a logarithmic `Box`."""
        return Box(_RANGES, log=True)

    def weight_trainer(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, *, mode: str
    ) -> Callable[[ArrayLike, Any], Self]:
        """Prepare the data once, and return ``train(weights, nearest)``, which gives a new model.

        With ``mode="warm"`` the solver starts from the fitted model `nearest`, unless that is None.
        With ``mode="refit"`` it starts from zero.
        """
        check_choice("mode", mode, ("refit", *self.adapt_modes))
        problem, template = self._prepare(X, y, sample_weight), self._with_weights(())

        def train(weights: ArrayLike, nearest: Any = None) -> Any:
            nearest = nearest if mode == "warm" else None
            if not (nearest is None or hasattr(nearest, "_scorer")):
                raise TypeError(f"nearest must be a fitted MarginRanker or None; got {nearest!r}")
            return template._with_weights(weights)._fit(problem, nearest)

        return train

    def arm_predictor(self, X: ArrayLike) -> Callable[[Any, str], Any] | None:
        """Prepare X once for the models of one `weight_trainer`; see `SearchHooks`."""
        if type(self) is not MarginRanker:  # a subclass may predict in its own way
            return None
        check_is_fitted(self)
        rows = PreparedRows(self._scorer.features, read_features_for(self, X, reset=False))

        def predict(model: Any, method: str) -> Any:
            if model._scorer.features is not rows.features:
                return getattr(model, method)(X)
            scores = model._decision(model._scorer(rows, model.n_jobs))
            return model._prediction(scores) if method == "predict" else scores

        return predict

    def rough_params(self, X: Any, y: Any) -> dict[str, Any]:
        """Return a looser `tol` for the arms of a large search; see `SearchHooks`."""
        is_large = math.prod(getattr(y, "shape", ())) >= _ROUGH_FROM
        if self.threshold is not None or not is_large:  # a rough fold would recall its own rows
            return {}
        tol = check_real("tol", self.tol, low=0, high=1)
        return {"tol": max(min(_ROUGHER * tol, 0.01), tol)}

    @property
    def coef_(self) -> FloatArray:
        """The linear coefficients of the prepared features, built on access."""
        check_is_fitted(self)
        coef = np.zeros((len(self._scorer.intercept), self.n_features_in_))
        coef[:, self._scorer.features.columns] = self._scorer.coef.T
        return coef

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> MarginProblem:
        check_choice("kernel", self.kernel, (None, "rbf"))
        n_landmarks = check_count("n_landmarks", self.n_landmarks)
        tol = check_real("tol", self.tol, low=0, high=1)
        check_count("max_iter", self.max_iter)
        count_threads(self.n_jobs)
        rng = as_generator(self.random_state)
        data = read_training_data(self, X, y, sample_weight)
        return MarginProblem(data, n_landmarks if self.kernel else None, tol, rng)

    def _fit(self, problem: MarginProblem, nearest: Any) -> Self:
        weights, data = self._checked_weights(tuple(_RANGES)), problem.data
        # A model of other rows may lack a rare class.
        is_usable = nearest is not None and len(nearest.classes_) == problem.n_labels
        with (
            Team(self.n_jobs) as team,
            progress_bar(None, "MarginRanker", self.verbose) as bar,
            problem.workspace(weights, team) as space,
        ):
            solve = partial(problem.solve, space, weights, self.max_iter, team, bar)
            start = problem.start_from(nearest._scorer, space.design.dtype) if is_usable else 0.0
            solution, held_out = solve(problem.targets, start), None
            if self.threshold is not None:
                held_out = _held_out(self.threshold, problem, solution, solve, space.scores)
        if not solution.converged:
            warnings.warn(
                f"MarginRanker stopped after {solution.n_iter} iterations, short of "
                f"tol={self.tol}; raise max_iter or tol",
                ConvergenceWarning,
                stacklevel=4,
            )
        self._scorer = problem.scorer(solution.coef)
        self.objective_, self.n_iter_ = float(solution.objective), solution.n_iter
        return self._finish(data, held_out)

    def _scores(self, X: Any) -> FloatArray:
        return self._scorer(PreparedRows(self._scorer.features, X), self.n_jobs)


def _held_out(
    measure: str,
    problem: MarginProblem,
    solution: Minimum,
    solve: Callable[[Targets, Array | float], Minimum],
    scores: Array,
) -> HeldOut:
    """Return enough out-of-fold scores for `measure`. `solve` leaves all rows' scores in `scores`.

    A fit from the `solution` for all rows takes half the steps of one from zero, but still recalls
    its held-out rows a little. That spoils probabilities, though not a threshold for each label.
    """
    data, own = problem.data, scores[:, : problem.n_labels]
    if not data.multilabel and is_tiny(problem.row_weight):
        return HeldOut(np.arange(problem.n_rows), own.astype(np.float64))
    if not data.multilabel and problem.landmarks is None and data.overfits_little():
        return HeldOut(problem.folds[0], own[problem.folds[0]].astype(np.float64))
    missing = np.inf if data.multilabel and data.codes.size < _ROUGH_FROM else _ENOUGH_POSITIVES
    folds, parts, n_unseen = [], [], 0
    for fold in problem.folds:
        if missing <= 0 and not (data.multilabel and measure == "macro_f1"):
            break
        if len(problem.folds) > 1:
            # The other rows make up for the fold's weight, to keep the scores on one scale.
            row_weight = problem.row_weight * (problem.n_rows / (problem.n_rows - len(fold)))
            row_weight[fold] = 0
            solve(problem.targets_for(row_weight), 0.0 if missing > 0 else solution.coef)
        folds.append(fold)
        parts.append(own[fold])
        n_unseen += len(fold) * bool(missing > 0)
        missing -= problem.n_positives[fold].sum()
    return HeldOut(np.concatenate(folds), np.concatenate(parts, dtype=np.float64), n_unseen)
