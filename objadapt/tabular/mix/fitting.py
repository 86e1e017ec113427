"""Fit the elements that a table suits, and their shares out of fold."""

import itertools
from typing import Any

import numpy as np
from scipy.optimize import nnls
from sklearn.base import clone, is_classifier

from objadapt._data.labels import as_codes
from objadapt._data.splits import Split, cross_validation, default_splits, random_folds
from objadapt._utils.validation import FloatArray
from objadapt.metrics.by_name import MEASURES, find_measure
from objadapt.multilabel import fit_thresholds
from objadapt.multitask import Learned, MultiTaskBoost, MultiTaskRidge
from objadapt.tabular._scaling import Scaling
from objadapt.tabular.mix import kernel
from objadapt.tabular.mix.model import Mix
from objadapt.tabular.mix.views import Compact
from objadapt.tabular.plan import TablePlan
from objadapt.tabular.prepared import EachTarget, Prepared, Rows, class_codes

_FEWEST_ROWS = 30  # with fewer, held-out errors cannot tell the elements apart
_MOST_SCORES = 2e7  # rows times targets, which the trees hold several times
_MOST_STACKED = 20  # targets
_LEAST_SHARE = 0.03  # is worth an element's time in `predict`


def fit_mix(plan: TablePlan, rows: Rows, plain: Prepared) -> Mix:
    """Return the mix. `plain` is the linear model of the columns that need no text or dates."""
    mix = Mix(plan.kind, plain)
    has_share = not plan.trees_suffice(len(rows.Y))
    has_extras = has_share and plan.n_plain < rows.X.shape[1]
    if has_extras and rows.ids and plan.wide:
        mix.task_flags = np.unique(rows.ids["task"])
    X, ids = mix.for_linear(rows.X, rows.ids)
    linear_rows = rows._replace(X=X, ids=ids)
    if has_extras:
        unscaled = np.pad(plan.unscaled, (0, X.shape[1] - len(plan.unscaled)), constant_values=True)
        mix.linear = Prepared.fit(plan.linear_element, plan.kind, linear_rows, unscaled)
    if len(rows.Y) >= _FEWEST_ROWS and rows.Y.size <= _MOST_SCORES:
        mix.compact = Compact.of(plan.features, rows.X)
    if mix.compact is None:
        return mix

    weight = np.ones(len(rows.Y)) if rows.weight is None else rows.weight
    mix.targets = Scaling.learn(rows.Y, standardise=True) if plan.kind == "numbers" else None
    Y = rows.Y if mix.targets is None else mix.targets.apply(rows.Y, fill=False)
    mix.stacked = plan.wide and Y.shape[1] <= _MOST_STACKED
    splits, compact = _splits(plan, rows, mix.stacked), mix.compact(rows.X)
    held = np.concatenate([test for _, test in splits])
    values = {}
    if has_share:
        values["linear"] = _linear_out_of_fold(mix, linear_rows, weight, splits)

    settings, known = plan.settings, ~np.isnan(Y).all(axis=0)
    if known.all():
        trees = MultiTaskBoost(
            "squared" if plan.kind == "numbers" else "logistic",
            coupling="auto" if rows.ids else False,
            categorical_features=mix.compact.categorical,
            cv=splits,
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
            random_state=plan.seed,
        )
        trees.fit(mix.for_trees(compact, values.get("linear")), Y, rows.weight, **rows.ids)
        values["trees"], mix.others["trees"] = trees.out_of_fold(), _without_data(trees)
    if len(Y) <= kernel.MOST_ROWS and not np.isnan(Y).any():
        mix.kernel_tasks = np.unique(rows.ids["task"]) if rows.ids else None
        rival = min(
            np.average(np.square(v - Y).mean(axis=1), weights=weight) for v in values.values()
        )
        n_codes = len(mix.compact.groups) + bool(rows.ids)
        found = kernel.KernelElement.fit(
            mix.for_kernel(compact, rows.ids), n_codes, Y, weight, splits, rival
        )
        if found:
            mix.others["kernel"], values["kernel"] = found
    if values:
        _settle(mix, plan, {name: v[held] for name, v in values.items()}, Y[held], weight[held])
    return mix


def _without_data(trees: MultiTaskBoost) -> MultiTaskBoost:
    light = MultiTaskBoost.__new__(MultiTaskBoost)
    light.__setstate__(trees.set_params(cv=None).__getstate__())
    return light


def _splits(plan: TablePlan, rows: Rows, every_row: bool) -> list[Split]:
    n, rng, strata = len(rows.Y), np.random.default_rng([plan.seed, 1]), None
    if rows.ids:
        strata = np.unique(rows.ids["task"], return_inverse=True)[1]
    elif plan.kind != "numbers" and (plan.kind == "classes" or rows.Y.shape[1] == 1):
        strata = np.nan_to_num(class_codes(rows.Y))
    if every_row:
        return cross_validation(random_folds(n, 3, rng, strata), n)
    return default_splits(n, rng, strata)


def _linear_out_of_fold(
    mix: Mix, rows: Rows, weight: FloatArray, splits: list[Split]
) -> FloatArray:
    """Fit each fold with the settings that the linear model chose on all the rows."""
    linear = mix.linear
    assert linear.scaling is not None
    X, values = linear.scaling.apply(rows.X), np.full(rows.Y.shape, np.nan)
    for train, test in splits:
        own = rows._replace(X=X, weight=weight * np.bincount(train, minlength=len(weight)))
        if (
            mix.kind == "classes"
            and is_classifier(linear.estimator)
            and not np.ptp(class_codes(rows.Y[train]))
        ):
            values[test] = rows.Y[train[0]]
            continue
        ids = {name: each[test] for name, each in rows.ids.items()}
        values[test] = mix.values_of(_refitted(linear, own).answer_prepared(X[test], ids))
    return values


def _refitted(linear: Prepared, rows: Rows) -> Prepared:
    model = linear.estimator
    if not isinstance(model, EachTarget):
        return linear.refitted(_as_chosen(model), rows)
    assert linear.target_scaling is not None
    other, Y = EachTarget(model.estimator), linear.target_scaling.apply(rows.Y, fill=False)
    other.estimators_ = [
        _as_chosen(each).fit(rows.X, y, rows.weight, **rows.ids)
        for each, y in zip(model.estimators_, Y.T, strict=True)
    ]
    return Prepared(other, linear.kind, linear.n_outputs, linear.scaling, linear.target_scaling)


def _as_chosen(model: Any) -> Any:
    if not hasattr(model, "best_coupling_"):
        return clone(getattr(model, "best_estimator_", model))
    coupling = model.best_coupling_
    coupling = model.coupling_ if isinstance(coupling, Learned) else coupling
    return MultiTaskRidge(model.alpha_, coupling=coupling, fit_intercept=model.fit_intercept_)


def _settle(
    mix: Mix, plan: TablePlan, values: dict[str, FloatArray], Y: FloatArray, weight: FloatArray
) -> None:
    """Set the shares that have the least squared error, unless a stated measure prefers others."""
    stated, stack = plan.settings.prefer, np.array(list(values.values()))
    errors = np.nan_to_num(stack - Y) * np.sqrt(weight)[:, None]
    if stated == "rmse" and mix.targets is not None:
        errors = errors * mix.targets.spread
    shares = _least_squares_shares(errors.reshape(len(stack), -1))
    measure = find_measure(stated, MEASURES)
    needs_labels = bool(measure and measure.needs_labels)
    has_cuts = mix.kind == "labels" and (needs_labels or plan.task_column is None)

    def adopt(shares: FloatArray) -> float:
        mixed, mix.thresholds = np.tensordot(shares, stack, 1), None
        mix.shares = {"linear": 0.0} | dict(zip(values, shares.tolist(), strict=True))
        if has_cuts:
            cut_for, scores = stated if needs_labels else "micro_f1", mix.answers_of(mixed).scores
            mix.thresholds = fit_thresholds(cut_for, scores, as_codes("y", Y), weight)
        if measure is None:
            return 0.0
        answers = mix.answers_of(mixed)
        try:
            value = measure.function(
                Y, answers.guess if needs_labels else answers.scores, sample_weight=weight
            )
        except ValueError:  # it is undefined on these rows
            return 0.0
        return value if measure.greater_is_better else -value

    if measure is not None:
        # Halfway to the other mixes, since a measure's own optimum is noisier than the squares'.
        corners = itertools.combinations_with_replacement(np.eye(len(stack)), 2)
        shares = max(
            [shares, *(shares / 2 + (a + b) / 4 for a, b in corners), *np.eye(len(stack))],
            key=adopt,
        )
    adopt(shares)


def _least_squares_shares(errors: FloatArray) -> FloatArray:
    """Return the shares, at least 0 and summing to 1, for which the mixed errors are least."""
    values, vectors = np.linalg.eigh(errors @ errors.T)
    root = (vectors * np.sqrt(values.clip(min=0) / (values[-1] or 1))).T
    # The optimum with the sum as one more equation is a multiple of the constrained one.
    shares = nnls(np.vstack([root, np.ones(len(root))]), np.eye(len(root) + 1)[-1])[0]
    shares[shares < _LEAST_SHARE * shares.sum()] = 0
    return shares / shares.sum()
