"""The weak learners on their own, for a boosting loop written by hand."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats, check_sample_weight
from objadapt._data.containers import column_labels
from objadapt._data.features import read_features
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, Seed, as_generator
from objadapt.boosting._weak import Hypothesis
from objadapt.boosting.learners.linear import Linear
from objadapt.boosting.learners.settings import LearnerSettings, refuse_nan
from objadapt.boosting.trees import Forest


class ResidualFitter:
    """Prepare features once, then fit a weak hypothesis to one residual after another.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The features. Trees accept NaN, and learn where to send it.
    learner : {"tree", "ridge", "sgd"} or scikit-learn regressor, default="tree"
        A histogram tree, for which X is binned once; ridge regression, which is factorised once;
        one pass of SGD on standardised features; or a regressor to clone for each fit.
    sample_weight : array-like of shape (n_rows,), optional
        The rows' weights in every fit.
    alpha : float, default=0.0
        The L2 penalty on the leaves or the coefficients, beside the summed squared error.
    max_depth : int or None, default=6
        The depth of a tree.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf. A row counts as its weight; weights with a mean below 1 are
        first scaled up to that.
    max_bins : int, default=255
        The most bins into which a tree cuts a feature, from 2 to 255.
    n_jobs : int, optional
        Threads for the trees, which do not change the result. None is every core, up to
        ``OMP_NUM_THREADS``.
    random_state : int, Generator or RandomState, optional
        Seeds SGD, trees for more than 63 outputs, and a regressor that has no seed of its own.

    Examples
    --------
    >>> fitter = ResidualFitter(X)  # doctest: +SKIP
    >>> for _ in range(100):  # doctest: +SKIP
    ...     F += 0.1 * fitter.fit(y - F).predict(X)
    """

    def __init__(
        self,
        X: Any,
        learner: Any = "tree",
        *,
        sample_weight: ArrayLike | None = None,
        alpha: float = 0.0,
        max_depth: int | None = 6,
        min_samples_leaf: int = 20,
        max_bins: int = 255,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        settings = LearnerSettings("learner", learner, alpha, max_depth, min_samples_leaf, max_bins)
        self._rng, self._n_jobs, self._names = as_generator(random_state), n_jobs, _names(X)
        X = read_features(X, allow_nan=True, allow_inf=settings.is_tree)
        self._n_rows, self._n_features = X.shape
        weight = check_sample_weight(sample_weight, self._n_rows)
        weight = np.ones(self._n_rows) if weight is None else weight.copy()
        self._kept = None if weight.all() else np.flatnonzero(weight)
        if self._kept is not None:
            X, weight = X[self._kept], weight[self._kept]
        elif not isinstance(learner, str):  # a regressor reads X in every fit
            X = X.copy()
        with Team(n_jobs, every_core=True) as team:
            self._learner = settings.prepare(X, weight, team)

    def fit(self, residual: ArrayLike) -> "WeakHypothesis":
        """Fit `residual` by least squares.

        Parameters
        ----------
        residual : array-like of shape (n_rows,) or (n_rows, n_outputs)
            One tree serves all the outputs.

        Returns
        -------
        hypothesis
            A new object, whose ``predict(X)`` has as many dimensions as `residual`.
        """
        residual = as_floats("residual", residual, ndim=(1, 2))
        if len(residual) != self._n_rows or not residual.size:
            raise ValueError(
                f"residual has shape {residual.shape}; give at least one value for each of the "
                f"{self._n_rows} rows of X"
            )
        if self._kept is not None:
            residual = residual[self._kept]
        by_output = np.ascontiguousarray(residual.reshape(len(residual), -1).T)
        with Team(self._n_jobs, every_core=True) as team:
            hypothesis = self._learner.fit(by_output, self._rng, team).hypothesis
        return WeakHypothesis(hypothesis, self._n_features, self._names, residual.ndim)


@storable("WeakHypothesis")
class WeakHypothesis:
    """What `ResidualFitter.fit` returns."""

    def __init__(
        self, hypothesis: Hypothesis, n_features: int, names: list[str] | None, ndim: int
    ) -> None:
        self._hypothesis, self._ndim = hypothesis, ndim
        self._n_features, self._names = n_features, names

    def predict(self, X: Any) -> FloatArray:
        """Return the hypothesis's values on `X`, which has the columns that it was fitted to."""
        is_tree = isinstance(self._hypothesis, Forest)
        names, X = _names(X), read_features(X, allow_nan=True, allow_inf=is_tree)
        if X.shape[1] != self._n_features:
            raise ValueError(f"X has {X.shape[1]} features; give the {self._n_features} of the fit")
        if names and self._names and names != self._names:
            raise ValueError(f"X has other columns than in the fit; give {self._names}, in order")
        if isinstance(self._hypothesis, Linear):
            refuse_nan(X)
        scores = self._hypothesis.scores(X, Team(None))
        return scores[0] if self._ndim == 1 else scores.T


def _names(X: Any) -> list[str] | None:
    return [str(label) for label in column_labels(X) or ()] or None
