"""The rows of Table 1. Each takes a split and a seed, and gives the four test measures."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from objadapt import multilabel
from objadapt.adaptation import ObjectiveSearch, tune
from objadapt.bandits import DL2M
from objadapt.experiments.logistic import tuned_logistic
from objadapt.experiments.protocol import TABLE_MEASURES, Parts
from objadapt.metrics.by_name import MEASURES

Values: TypeAlias = dict[str, float]
N_DUELS = 20


class _Marks(NamedTuple):
    val: Values
    test: Values


def _measure(model: Any, X: Any, Y: Any) -> Values:
    scores = model.decision_function(X)
    return {name: MEASURES[name].function(Y, scores) for name in TABLE_MEASURES}


def _fixed(weights: tuple[float, float], mode: str, split: Parts, seed: int) -> Values:
    limo = multilabel.LIMO(threshold=None, random_state=seed)
    train = limo.weight_trainer(split.X_train, split.Y_train, mode=mode)
    return _measure(train(weights, None), split.X_test, split.Y_test)


def _adapted(mode: str, split: Parts, seed: int) -> Values:
    """Run one DL²M search for each measure. They share arms for as long as their answers agree."""
    limo = multilabel.LIMO(threshold=None, random_state=seed)
    train = limo.weight_trainer(split.X_train, split.Y_train, mode=mode)
    domain = limo.weight_domain()

    @cache
    def marks(*weights: float) -> _Marks:
        model = train(weights, None)
        val = _measure(model, split.X_val, split.Y_val)
        return _Marks(val, _measure(model, split.X_test, split.Y_test))

    def search(name: str) -> float:
        def prefer(a: _Marks, b: _Marks) -> bool | None:
            if a.val[name] == b.val[name]:
                return None
            return (a.val[name] > b.val[name]) == MEASURES[name].greater_is_better

        sampler = DL2M(domain, c=0.05, lam=1.0, random_state=seed)
        options: dict[str, Any] = {"n_duels": N_DUELS, "n_kept": N_DUELS + 1, "sampler": sampler}
        result = tune(lambda w: marks(*w), prefer, domain, **options)
        return result.model.test[name]

    return {name: search(name) for name in TABLE_MEASURES}


def _default(split: Parts, seed: int) -> Values:
    values = {}
    for name in TABLE_MEASURES:
        ranker = multilabel.MarginRanker(threshold=None)
        search = ObjectiveSearch(ranker, name, n_duels=N_DUELS, random_state=seed)
        search.fit(split.X_train, split.Y_train, X_val=split.X_val, y_val=split.Y_val)
        values[name] = _measure(search, split.X_test, split.Y_test)[name]
    return values


METHODS: dict[str, Callable[[Parts, int], Values]] = {
    "LIMO-inst": partial(_fixed, (0.0, 1.0), "refit"),
    "LIMO-label": partial(_fixed, (1.0, 0.0), "refit"),
    "LIMO": partial(_fixed, (1.0, 1.0), "refit"),
    "ADAPT-hypo": partial(_fixed, (1.0, 1.0), "boost"),
    "ADAPT-obj": partial(_adapted, "refit"),
    "ADAPT-both": partial(_adapted, "boost"),
    "default": _default,  # MarginRanker, searched by PreferenceGP
    "logistic": lambda split, seed: tuned_logistic(split, TABLE_MEASURES),
}
