"""The Adapt-Boost estimator."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from objadapt._data.containers import column_names, in_order
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import (
    FloatArray,
    Seed,
    all_or_nothing,
    as_generator,
    check_choice,
    check_count,
    draw_seed,
)
from objadapt.boosting import _checks as checks
from objadapt.boosting._boost import Run
from objadapt.boosting._ensemble import Ensemble, element_scores
from objadapt.boosting._mixing import best_constant_value
from objadapt.boosting._objective import WeightedLoss
from objadapt.boosting._search_arms import ArmTrainer
from objadapt.boosting._training_set import TrainingSet
from objadapt.boosting._weak import FeatureMatrix
from objadapt.boosting.learners.settings import LearnerSettings, check_share
from objadapt.boosting.trees.categories import Categories
from objadapt.domains import Box
from objadapt.losses import Loss
from objadapt.metrics.scoring import regression_score

_FEW_ROUNDS = 5


@storable("AdaptBoost")
class AdaptBoost(RegressorMixin, BaseEstimator):
    """Boosting for a weighted sum of losses, which reaches new weights in a few rounds.

    `fit` trains one model for each loss, the elements, mixes them, and boosts the mix. `adapt`
    mixes them again for other weights (Ding and Zhou, 2018, section 4).

    Parameters
    ----------
    losses : list of Loss or str
        Objects from `objadapt.losses`, your own, or "squared", "absolute", "huber", "logistic".
    weights : array-like of shape (n_losses,), optional
        What each raw loss is multiplied by; all ones by default.
    alpha : float, default=0.0
        The L2 penalty on a weak learner's leaves or coefficients.
    weak_learner : {"tree", "ridge", "sgd"} or scikit-learn regressor, default="tree"
        See `ResidualFitter`. Trees accept NaN and infinity in X.
    n_rounds : int, default=100
        The rounds of `fit`, and of each element that it trains.
    step : "search" or float, default="search"
        "search" fits the mix first and line-searches each round. A float is the step ε of the
        paper's Algorithm 2, which is then run as printed.
    learning_rate : float, default=0.1
        The share, up to 1, of each searched step that is taken. A float `step` ignores it.
    max_depth : int or None, default=6
        The depth of a tree.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf; see `ResidualFitter`.
    max_bins : int, default=255
        The most bins into which a tree cuts a feature.
    categorical_features : "auto", None, or a list of names or positions
        The columns that trees split into subsets of their values. "auto" is a frame's columns of
        categories and text. Beyond the 254 commonest, a value counts as missing, as a new one does.
    subsample, max_features : float, default=1.0
        The shares of the rows and of the features that are drawn for each tree.
    early_stopping : bool, default=False
        Hold out some rows, and keep the rounds up to the one that is best on them.
    validation_fraction : float, default=0.1
        The share of the rows that early stopping holds out.
    n_iter_no_change : int, default=10
        Early stopping gives up this many rounds after the best one.
    n_jobs : int, optional
        Threads for the trees, which do not change the result. None is every core, up to
        ``OMP_NUM_THREADS``.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, Generator or RandomState, optional
        Seeds the held-out rows, the trees' draws, SGD, and a regressor that has no seed of its own.

    Attributes
    ----------
    elements_ : list
        The fitted elements, shared with every model adapted from this one.
    element_weights_ : ndarray of shape (n_elements,)
        The factor α of each element in the prediction.
    loss_curve_ : ndarray of shape (n_rounds_ + 1,)
        The training objective before the first round and after each.
    validation_curve_ : ndarray or None
        The same on the held-out rows, with early stopping.
    n_rounds_ : int
        The rounds that were kept.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    fitted_model_args = ("elements",)  # see SearchHooks
    _categories: Categories | None = None
    _target_names: list[str] | None = None  # set only by a frame of targets

    def __init__(
        self,
        losses: Sequence[Loss | str] | Loss | str,
        weights: ArrayLike | None = None,
        *,
        alpha: float = 0.0,
        weak_learner: Any = "tree",
        n_rounds: int = 100,
        step: str | float = "search",
        learning_rate: float = 0.1,
        max_depth: int | None = 6,
        min_samples_leaf: int = 20,
        max_bins: int = 255,
        categorical_features: Any = "auto",
        subsample: float = 1.0,
        max_features: float = 1.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.losses = losses
        self.weights = weights
        self.alpha = alpha
        self.weak_learner = weak_learner
        self.n_rounds = n_rounds
        self.step = step
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.subsample = subsample
        self.max_features = max_features
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        elements: Sequence[Any] | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            The features. The model keeps a copy, for `adapt`.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The targets. With pointwise losses, a table may have gaps, as NaN.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights.
        elements : list, optional
            One fitted model for each loss, of any kind. Its scores are those of its
            ``decision_function``, or else its ``predict``, on X as given here. It is not copied.
            None trains the elements, if there is more than one loss; [] boosts from scratch.
        """
        self._use_elements(elements, X, self._prepare(X, y, sample_weight))
        self._boost(None, self.n_rounds)._remark_if_constant()
        return self

    def adapt(
        self,
        weights: ArrayLike | None,
        n_rounds: int | None = None,
        *,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a new model for other weights, and leave this one as it is.

        The new model starts from the best mix of the elements and of this one. It shares them and
        the prepared data, and copies neither.

        Parameters
        ----------
        weights : array-like of shape (n_losses,)
            The new weights.
        n_rounds : int, optional
            The rounds to add, by default 5. Algorithm 2, for a float `step`, always starts from
            zero, so there the default is as many as in `fit`.
        X, y, sample_weight : array-like, optional
            The training data, which a saved or pickled model no longer holds.
        """
        check_is_fitted(self)
        child = self._sibling(weights)
        if X is not None or y is not None or sample_weight is not None:
            if X is None or y is None:
                raise ValueError("adapt takes X and y together; give both or neither")
            child._use_elements(self.elements_, X, child._prepare(X, y, sample_weight, reset=False))
        elif self._data is None:
            raise ValueError(
                "this model was saved or pickled, so it does not hold its training data; call "
                "adapt(weights, X=X, y=y)"
            )
        return child._boost(self._ensemble, self._rounds() if n_rounds is None else n_rounds)

    def predict(self, X: Any) -> FloatArray:
        """Return the scores F, with as many dimensions as y had.

        They are log-odds under the logistic loss, and only an order under the margin losses.
        """
        check_is_fitted(self)
        with Team(self.n_jobs, every_core=True) as team:
            return self._as_y(self._scores(X, checks.check_features(self, X, reset=False), team))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean R² of the targets. A frame's are matched by name, and NaN is left out."""
        F = self.predict(X)
        return regression_score(in_order("y", y, self._target_names), F, sample_weight)

    @property
    def element_weights_(self) -> FloatArray:
        """The factor α of each element in the prediction."""
        check_is_fitted(self)
        return self._ensemble.mix.copy()

    @property
    def n_rounds_(self) -> int:
        """The rounds that were kept."""
        return len(self.loss_curve_) - 1

    @property
    def adapt_modes(self) -> tuple[str, ...]:
        """The ways in which `ObjectiveSearch` can reach new weights, fastest first."""
        # Algorithm 2 starts from zero and fits once an element each round, so it saves no time.
        return ("boost", "warm") if isinstance(self.step, str) else ("refit", "boost")

    def weight_domain(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Box:
        """Return a log box from 0.01/L to 100/L, where L is each loss of its best constant."""
        losses = checks.check_losses(self.losses)
        n_rows = checks.check_features(clone(self), X, reset=True).shape[0]
        targets, weight, flat = checks.check_targets(y, sample_weight, n_rows, losses)
        rows = (targets.compress(weight > 0, axis=1), weight[weight > 0], flat)
        names = [type(loss).__name__.lower() for loss in losses]
        clashes = Counter([*names, *self.get_params(deep=False)])
        bounds, varies = {}, (np.nanmax(rows[0], axis=1) > np.nanmin(rows[0], axis=1)).any()
        for i, (name, loss) in enumerate(zip(names, losses, strict=True), start=1):
            level = abs(best_constant_value(WeightedLoss([loss], [1.0], *rows)))
            level = level if varies and level > 1e-300 else 1.0  # constant targets give no unit
            bounds[f"{name}_{i}" if clashes[name] > 1 else name] = (0.01 / level, 100 / level)
        return Box(bounds, log=True)

    def weight_trainer(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        mode: str,
        elements: Sequence[Any] | None = None,
    ) -> Callable[[ArrayLike, Any], Self]:
        """Prepare the data once, and return ``train(weights, nearest)``; see `Adaptable`.

        "boost" trains the elements once and then adds a few rounds to a mix of them and `nearest`.
        "warm" has no elements, and adds a quarter of `n_rounds` to `nearest`. "refit" boosts from
        scratch. If `nearest` was fitted to only some of these rows, as for a search's final model,
        its elements are kept and half of `n_rounds` are added on all the rows.
        """
        check_choice("mode", mode, (*self.adapt_modes, "refit"))
        return ArmTrainer(clone(self), X, y, sample_weight, mode, elements)

    def arm_predictor(self, X: Any) -> Callable[[Any, str], Any] | None:
        """Score the elements on X once, for all models that share them; see `SearchHooks`."""
        check_is_fitted(self)
        if type(self) is not AdaptBoost or not self.elements_:  # a subclass may predict otherwise
            return None
        features, elements = checks.check_features(self, X, reset=False), self.elements_
        with Team(self.n_jobs, every_core=True) as team:
            scores = [self._element_scores(i, X, features, team) for i in range(len(elements))]

        def predict(model: Any, method: str) -> Any:
            if list(map(id, model.elements_)) != list(map(id, elements)):
                return model.predict(X)
            with Team(model.n_jobs, every_core=True) as team:
                return model._as_y(model._ensemble.scores(features, scores, team))

        return predict

    def _as_y(self, F: FloatArray) -> FloatArray:
        return F[0] if self._flat else np.ascontiguousarray(F.T)

    def _rounds(self, share: float | None = None) -> int:
        """Return a share of `n_rounds`, by default a few; Algorithm 2 always needs them all."""
        n_rounds = check_count("n_rounds", self.n_rounds, low=0)
        if checks.check_step(self.step) is not None:
            return n_rounds
        return _FEW_ROUNDS if share is None else math.ceil(share * n_rounds)

    def _sibling(self, weights: ArrayLike | None) -> Self:
        """Return a model with other weights that shares everything else with this one."""
        other = type(self).__new__(type(self))
        other.__dict__.update(vars(self), weights=copy(weights))
        return other

    def _learner_settings(self) -> LearnerSettings:
        tree = (self.max_depth, self.min_samples_leaf, self.max_bins)
        choices = (
            tuple(self._categories.levels if self._categories else ()),
            self.subsample,
            self.max_features,
        )
        return LearnerSettings("weak_learner", self.weak_learner, self.alpha, *tree, *choices)

    def _remark_if_constant(self) -> None:
        rows, settings = self._data.rows, self._data.settings
        if not (settings.is_tree and self.n_rounds) or self._ensemble.mix.any():
            return
        too_few = rows.weight.sum() < 2 * self._data.learner.min_weight
        if too_few and (np.nanmax(rows.y, axis=1) > np.nanmin(rows.y, axis=1)).any():
            warnings.warn(
                f"the model is constant: {len(rows.weight)} rows cannot fill two leaves of "
                f"min_samples_leaf={settings.min_samples_leaf}; lower it",
                stacklevel=4,
            )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True) -> FeatureMatrix:
        """Check and prepare the training data, and return the checked X."""
        losses, _ = checks.check_losses(self.losses), self._learner_settings()
        checks.check_weights(self.weights, len(losses))
        share = checks.check_held_out_share(self.early_stopping, self.validation_fraction)
        X = checks.check_features(self, X, reset=reset)
        if not reset:
            y = in_order("y", y, self._target_names)
        elif (names := column_names(y)) or self._target_names:
            self._target_names = names
        y, weight, flat = checks.check_targets(y, sample_weight, X.shape[0], losses)
        if reset:
            self._seed, self._flat = draw_seed(as_generator(self.random_state)), flat
        elif len(y) != len(self._ensemble.intercept):
            raise ValueError(f"y has {len(y)} outputs; give the same targets as in fit")
        with Team(self.n_jobs, every_core=True) as team:
            settings = self._learner_settings()  # now with the categories
            self._data: Any = TrainingSet.prepare(X, y, weight, settings, share, self._seed, team)
        return X

    def _use_elements(
        self, elements: Sequence[Any] | None, X: Any, features: FeatureMatrix
    ) -> None:
        """Train the elements or check the given ones, and score them on the training data."""
        k, shape = (
            len(checks.check_losses(self.losses)),
            (len(self._data.rows.y), features.shape[0]),
        )
        if elements is None:
            self.elements_: list[Any] = []
            units = np.eye(k).tolist() if k > 1 else []
            elements = [self._sibling(unit)._boost(None, self.n_rounds) for unit in units]
        elif any(element is self for element in checks.check_elements(elements, k)):
            raise ValueError("elements holds the model that is being fitted; fit a clone instead")
        self.elements_ = list(elements)
        scores = [element_scores(i, element, X, shape) for i, element in enumerate(elements)]
        self._data = self._data.with_elements(np.reshape(scores, (-1, *shape)))

    def _boost(self, parent: Ensemble | None, n_rounds: int) -> Self:
        losses = checks.check_losses(self.losses)
        with Team(self.n_jobs, every_core=True) as team:
            self._data = self._data.with_settings(self._learner_settings(), team)
            run = Run(
                data=self._data,
                elements=checks.check_elements(self.elements_, len(losses)),
                losses=losses,
                weights=checks.check_weights(self.weights, len(losses)),
                flat=self._flat,
                step=checks.check_step(self.step),
                learning_rate=check_share("learning_rate", self.learning_rate),
                patience=check_count("n_iter_no_change", self.n_iter_no_change),
                rng=np.random.default_rng([self._seed, len(parent.stages) if parent else 0]),
                team=team,
            )
            outcome = run.boost(parent, check_count("n_rounds", n_rounds, low=0), self.verbose)
        self._ensemble, self.loss_curve_, self.validation_curve_ = outcome
        return self

    def _scores(self, X: Any, features: FeatureMatrix, team: Team) -> FloatArray:
        """Return F, given X both as the caller wrote it and as it was checked."""
        scores = (
            self._element_scores(i, X, features, team) if share else None
            for i, share in enumerate(self._ensemble.mix)
        )
        return self._ensemble.scores(features, scores, team)

    def _element_scores(self, i: int, X: Any, features: FeatureMatrix, team: Team) -> FloatArray:
        element = self.elements_[i]
        reading = self.weak_learner, self._categories
        if type(element) is AdaptBoost and (element.weak_learner, element._categories) == reading:
            return element._scores(X, features, team)  # it would check X in the same way
        return element_scores(i, element, X, (len(self._ensemble.intercept), features.shape[0]))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_data": None} if "_data" in state else state

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = memo[id(self)] = type(self).__new__(type(self))
        other.__dict__.update(deepcopy(vars(self), memo))  # unlike a pickle, it can still adapt
        return other

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = checks.takes_nan(self.weak_learner)
        return tags
