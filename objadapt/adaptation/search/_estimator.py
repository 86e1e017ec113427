"""A scikit-learn estimator that learns another's weights from duels on held-out rows."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import check_sample_weight
from objadapt._data.containers import column_names, in_order
from objadapt._utils.state import storable
from objadapt._utils.validation import (
    Seed,
    all_or_nothing,
    as_generator,
    check_choice,
    check_count,
    check_sparse_structure,
    is_sparse,
)
from objadapt.adaptation.search._arms import run_duels
from objadapt.adaptation.search._jury import Jury, wanted_judges
from objadapt.adaptation.search._learner import TunedEstimator, fitted_model_args, seeded
from objadapt.adaptation.search._pipelines import respond
from objadapt.adaptation.search._plan import plan_rows
from objadapt.adaptation.search._routing import find_routes, with_inner_requests
from objadapt.adaptation.search._rows import SearchData, has_rows, locating_nan
from objadapt.adaptation.study import Tuner, check_domain
from objadapt.bandits import PreferenceGP, Sampler
from objadapt.domains import Domain


def _delegated(name: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search.estimator), name)


@storable("ObjectiveSearch")
class ObjectiveSearch(MetaEstimatorMixin, BaseEstimator):
    """Learn an estimator's loss weights from duels that are judged on held-out rows.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline. One that is `Adaptable` prepares the data once and
        starts each arm from an earlier one. A ``random_state=None`` in it is fixed for all arms.
    prefer : str, scorer or callable, optional
        What "better" means: the name of a measure in `objadapt.metrics`, such as "coverage",
        "precision_at_3" or "r2"; a scikit-learn scorer; or ``f(y_val, scores_a, scores_b)``, which
        returns True or "a", False or "b", or None or "tie". Scores are those of
        ``decision_function``, or else of ``predict``. For the four label measures, a ranker's
        `threshold` is set to the measure and ``predict`` is judged.
    scoring : str, callable, list or dict, optional
        In place of `prefer`, whatever ``GridSearchCV`` takes. Of several, the first is maximised
        and all are recorded. With neither, the estimator's own ``score`` judges.
    limits : dict, optional
        ``{name: (low, high)}``, with None for no end: what the best arm must keep to. A name is
        one in `scoring`, a measure's, or a scikit-learn scorer's.
    domain : Box, Simplex, Sphere, PositiveSphere or ShiftedBall, optional
        Where the weights live. By default a sampler instance's domain, or else the estimator's
        own. If its names are parameters of the estimator, those parameters are searched.
    n_duels : int, default=20
        The number of duels. Each trains at most one new arm.
    sampler : {"gp", "dl2m", "linear", "random"} or an unused sampler, default="gp"
        What suggests the weights. The default one is told the scores themselves, if there are any.
    adapt : {"auto", "refit", "warm", "boost"}, default="auto"
        How each arm is trained: from scratch, from the nearest earlier arm, or by Adapt-Boost.
        "auto" is the fastest way that the estimator supports.
    cv : int, splitter or iterable of index pairs, optional
        Judge on out-of-fold scores, which suits small data. By default a quarter of the rows is
        held out.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, Generator or RandomState, optional
        Seeds the split, the sampler, and the estimator if it has no seed.

    Attributes
    ----------
    best_estimator_ : estimator
        The final model.
    best_weights_ : ndarray
        Its weights, those of ``tuner_.best()``.
    best_params_ : dict
        The same by name.
    best_score_ : float or None
        The best arm's measure or score on the validation rows. None if `prefer` is a function.
    history_ : list of dict
        `Tuner.history`, with each arm's measure or score as "score_a" and "score_b".
    tuner_ : Tuner
        The study. Its first arm is the estimator's own weights if they lie in the domain.

    Examples
    --------
    >>> import objadapt as oa
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(300, random_state=0)
    >>> search = oa.ObjectiveSearch(oa.MarginRanker(), "ranking_loss", random_state=0).fit(X, Y)
    >>> search.predict(X).shape
    (300, 5)
    """

    _target_names: list[str] | None = None  # set only by a frame of targets

    def __init__(
        self,
        estimator: Any,
        prefer: Any = None,
        *,
        scoring: Any = None,
        limits: Mapping[str, tuple[float | None, float | None]] | None = None,
        domain: Domain | None = None,
        n_duels: int = 20,
        sampler: str | Sampler = "gp",
        adapt: str = "auto",
        cv: Any = None,
        verbose: bool | int = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.prefer = prefer
        self.scoring = scoring
        self.limits = limits
        self.domain = domain
        self.n_duels = n_duels
        self.sampler = sampler
        self.adapt = adapt
        self.cv = cv
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        task: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        task_val: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Run the duels, then fit the final model to all of X.

        Parameters
        ----------
        X : array-like, sparse matrix or whatever else the estimator takes
            The features.
        y : array-like or sparse matrix
            The targets. NaN is a target that was not observed.
        sample_weight : array-like, optional
            Weights of the rows, in training and in a measure or scorer.
        task : array-like, optional
            Each row's task, for an estimator that takes ``task=``.
        X_val, y_val, task_val : array-like, optional
            Rows to judge on, instead of some of X. No model is trained on them.
        **fit_params
            For the estimator. Those with one value a row go with their rows. With `cv`, ``groups``
            is for the splitter. With metadata routing on, each goes to whichever requests it.

        Returns
        -------
        self
        """
        rng = as_generator(self.random_state)
        estimator = seeded(self.estimator, int(rng.integers(2**31)))
        data = self._with_params(SearchData.checked(X, y, task), sample_weight, fit_params)
        if (names := column_names(y)) or self._target_names:
            self._target_names = names
        given = self._validation_rows(data, X_val, in_order("y_val", y_val, names), task_val)
        with locating_nan(X=X, X_val=X_val):
            self.best_estimator_, self.tuner_, scores = self._search(estimator, data, given, rng)
        best = self.tuner_.best()
        self.best_weights_, self.best_params_ = best.weights, best.params
        self.best_score_ = scores.get(best.id)
        keys = ["duel", "a", "b", "answer", "rater"]
        keys += [f"{side}_{name}" for side in "ab" for name in best.params]
        self.history_ = [
            {key: record[key] for key in keys}
            | {f"score_{side}": scores[record[side]] for side in "ab" if scores}
            for record in self.tuner_.history
        ]
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """Return the final model's predictions. Keywords, such as ``task=``, are passed on."""
        return self._respond("predict", X, params)

    @available_if(_delegated("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the final model's scores."""
        return self._respond("decision_function", X, params)

    @available_if(_delegated("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return the final model's probabilities."""
        return self._respond("predict_proba", X, params)

    @available_if(_delegated("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the final model's own ``score``, whatever `prefer` is."""
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self._respond("score", X, params, in_order("y", y, self._target_names)))

    @property
    def classes_(self) -> Any:
        """The final model's classes."""
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features that the final model has seen."""
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of those features."""
        return self.best_estimator_.feature_names_in_

    def get_metadata_routing(self) -> Any:
        """Request what the estimator, the splitter and the scorer request, to pass it on."""
        return with_inner_requests(super().get_metadata_routing(), self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = copy.deepcopy(get_tags(self.estimator))
            tags = replace(
                tags,
                estimator_type=inner.estimator_type,
                classifier_tags=inner.classifier_tags,
                regressor_tags=inner.regressor_tags,
                input_tags=inner.input_tags,
                target_tags=inner.target_tags,
            )
        tags.target_tags.required = True
        return tags

    def _search(
        self, estimator: Any, data: SearchData, given: SearchData | None, rng: np.random.Generator
    ) -> tuple[Any, Tuner, dict[int, float]]:
        """Return the final model, the study, and each arm's score if there are scores."""
        n_duels = check_count("n_duels", self.n_duels, low=0)
        check_choice("adapt", self.adapt, ("auto", "refit", "warm", "boost"))
        wanted = wanted_judges(self.prefer, self.scoring, self.limits, estimator)
        plan = plan_rows(estimator, data, given, self.cv, rng)
        if (domain := self.domain) is not None:
            check_domain(domain)
        elif isinstance(self.sampler, Sampler):
            domain = self.sampler.domain
        learner = TunedEstimator(estimator, domain, self.adapt, plan.data)
        jury = Jury(wanted, plan)
        tuner = self._new_tuner(learner, jury, rng)

        arm_settings, final_settings = self._thresholds(learner, jury)
        arm_settings = learner.rough(plan.data, arm_settings)
        trainers = [learner.trainer(part, arm_settings) for part in plan.training]
        model = run_duels(tuner, trainers, jury, n_duels, self.verbose)
        del trainers  # their data, before the final fit takes its own memory
        if given is None or arm_settings != final_settings:
            model = learner.trainer(plan.data, final_settings)(tuner.best().weights, model)
        if jury.direction is None:
            return model, tuner, {}
        return model, tuner, {arm: found[jury.name] for arm, found in tuner.measures.items()}

    def _respond(self, method: str, X: Any, params: dict[str, Any], *y: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        if is_sparse(X):
            check_sparse_structure("X", X)
        return respond(self.best_estimator_, method, X, *y, **params)

    def _new_tuner(self, learner: TunedEstimator, jury: Jury, rng: np.random.Generator) -> Tuner:
        start = learner.start()
        if isinstance(self.sampler, Sampler) and not np.array_equal(
            self.sampler.start, self.sampler.domain.center
        ):
            start = None  # the user has chosen one
        seed = None if self.random_state is None else rng
        # The other samplers learn from the duels alone, as in the paper.
        takes_numbers = jury.direction and (
            self.sampler == "gp" or type(self.sampler) is PreferenceGP
        )
        return Tuner(
            learner.domain,
            direction=jury.direction if takes_numbers else None,
            objective=jury.name if takes_numbers else None,
            limits=self.limits,
            sampler=self.sampler,
            start=start,
            random_state=seed,
        )

    def _with_params(
        self, data: SearchData, sample_weight: Any, params: dict[str, Any]
    ) -> SearchData:
        if sample_weight is not None:
            params = params | {"sample_weight": check_sample_weight(sample_weight, len(data))}
        whole = fitted_model_args(self.estimator, params)
        constant = {k: v for k, v in params.items() if k in whole or not has_rows(v, len(data))}
        by_row = data.by_row | {k: v for k, v in params.items() if k not in constant}
        return SearchData(data.X, data.y, by_row, constant, find_routes(self, by_row | constant))

    def _validation_rows(
        self, data: SearchData, X_val: Any, y_val: Any, task_val: Any
    ) -> SearchData | None:
        if X_val is None:
            if y_val is not None or task_val is not None:
                raise ValueError("y_val and task_val need X_val; give it too, or none of them")
            for name in fitted_model_args(self.estimator, data.constant):
                if data.constant[name] is not None and len(data.constant[name]):
                    raise ValueError(
                        f"{name} are fitted already and may have seen the rows that would be held "
                        "out; pass X_val and y_val that they have not seen"
                    )
            return None
        if self.cv is not None:
            raise ValueError("cv and X_val both say which rows to judge on; give only one")
        if (data.task is None) != (task_val is None):
            raise ValueError("with X_val, give both task and task_val, or neither")
        given = SearchData.checked(X_val, y_val, task_val, "_val")
        return replace(given, constant=data.constant, routes=data.routes)

    def _thresholds(
        self, learner: TunedEstimator, jury: Jury
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the `threshold` parameters of the arms, and those of the final model."""
        methods = [judge.method for judge in jury.judges.values()]
        if methods[0] == "predict":
            return (learner.thresholds(self.prefer),) * 2
        if set(methods) == {"decision_function"} and hasattr(learner.estimator, methods[0]):
            return learner.thresholds(None), {}
        return {}, {}
