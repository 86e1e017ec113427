"""How the search gives weights to an estimator, and gets fitted models from it."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import clone

from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray
from objadapt.adaptation._protocol import WeightTrainer, hook
from objadapt.adaptation.search._pipelines import fit_head, is_chain
from objadapt.adaptation.search._rows import SearchData
from objadapt.adaptation.study import check_domain
from objadapt.domains import Domain
from objadapt.metrics.by_name import MEASURES


class TunedEstimator:
    """An unfitted estimator, with the domain of its weights and the way to train it for them.

    In a pipeline whose last step alone is searched, the steps before it are fitted only once.
    """

    def __init__(self, estimator: Any, domain: Domain | None, adapt: str, data: SearchData) -> None:
        self.estimator = estimator
        self._title = type(estimator).__name__
        self._params = estimator.get_params()
        self._prefix = f"{estimator.steps[-1][0]}__" if is_chain(estimator) else ""
        core = estimator[-1] if self._prefix else estimator
        if domain is not None and set(domain.names) <= self._params.keys():
            self.domain, self._keys, self._by_name = domain, list(domain.names), True
            is_own = hasattr(core, "weight_trainer") and self._keys == self._own_keys(core, data)
        else:
            self._find_weights(core, domain, data)
            is_own = True
        self._in_core = all(key.startswith(self._prefix) for key in self._keys)
        self._has_trainer = is_own and self._in_core and hasattr(core, "weight_trainer")
        modes = (*(getattr(core, "adapt_modes", ()) if self._has_trainer else ()), "refit")
        if adapt != "auto" and adapt not in modes:
            raise ValueError(
                f"adapt={adapt!r} is not supported by {type(core).__name__} on this domain; "
                f"use {' or '.join(map(repr, dict.fromkeys(modes)))}"
            )
        self.mode = modes[0] if adapt == "auto" else adapt

    def start(self) -> FloatArray | None:
        """Return the estimator's current weights, if they lie in the domain."""
        if not self._keys:
            return None
        current = [self._params[key] for key in self._keys]
        if not self._by_name:
            current = [1.0] * self.domain.k if current[0] is None else current[0]
        try:
            if self._by_name:  # where a choice is itself, and not its index
                return self.domain.checked(dict(zip(self.domain.names, current, strict=True)))
            return self.domain.checked(current)
        except (TypeError, ValueError):
            return None

    def thresholds(self, measure: str | None) -> dict[str, Any]:
        """Return the parameters that make any ranker inside fit its thresholds for `measure`."""
        others = {None, *(name for name, each in MEASURES.items() if each.needs_labels)} - {measure}
        keys = [
            f"{path}__{name}" if path else name
            for path, part in {"": self.estimator, **self._params}.items()
            if hasattr(part, "weight_domain") and (name := hook(part, "threshold_param"))
        ]
        return {
            key: measure
            for key, value in self._params.items()
            if key in keys and isinstance(value, str | None) and value in others
        }

    def rough(self, data: SearchData, settings: dict[str, Any]) -> dict[str, Any]:
        """Return `settings`, and those with which the estimator would spare its arms some work."""
        if self.mode != "warm":
            return settings
        estimator = clone(self.estimator).set_params(**settings)
        params = hook(estimator[-1] if self._prefix else estimator, "rough_params")(data.X, data.y)
        return settings | {self._prefix + name: value for name, value in (params or {}).items()}

    def trainer(self, data: SearchData, settings: dict[str, Any]) -> WeightTrainer:
        """Prepare `data` once, and return ``train(weights, nearest)``."""
        estimator = clone(self.estimator).set_params(**settings)
        params = {
            self._prefix + name if name in ("sample_weight", "task") else name: value
            for name, value in data.params_for("fit").items()
        }
        if not (self._prefix and self._in_core):
            return self._plain_trainer(estimator, "", data.X, data.y, params)

        X = fit_head(estimator, data, params)
        *head, (name, core) = estimator.steps
        prefix = self._prefix
        params = {key.removeprefix(prefix): params[key] for key in params if key.startswith(prefix)}
        train = self._plain_trainer(core, prefix, X, data.y, params)

        def train_chain(weights: FloatArray, nearest: Any) -> Any:
            model = train(weights, None if nearest is None else nearest[-1])
            chain = clone(estimator)
            chain.steps = [*head, (name, model)]
            return chain

        return train_chain

    def _plain_trainer(
        self, estimator: Any, prefix: str, X: Any, y: Any, params: dict[str, Any]
    ) -> WeightTrainer:
        if self._has_trainer:
            sample_weight = params.pop("sample_weight", None)
            train = estimator.weight_trainer(X, y, sample_weight, mode=self.mode, **params)
            return lambda weights, nearest: train(self._values(weights), nearest)
        keys = [key.removeprefix(prefix) for key in self._keys]

        def refit(weights: FloatArray, nearest: Any) -> Any:
            values = (
                self.domain.params(weights).values() if self._by_name else [self._values(weights)]
            )
            model = clone(estimator).set_params(**dict(zip(keys, values, strict=True)))
            model.fit(X, y, **params)
            return model

        return refit

    def _values(self, weights: FloatArray) -> FloatArray:
        """Return the weights with each choice in place of its index."""
        return as_floats("the weights", list(self.domain.params(weights).values()))

    def _find_weights(self, core: Any, domain: Domain | None, data: SearchData) -> None:
        """Find the one parameter that takes all the weights, and a domain if none was given."""
        # A string, such as the "uniform" of nearest neighbours, is another kind of weights.
        keys = [
            k for k, v in self._params.items() if _is_named(k, "weights") and type(v) is not str
        ]
        keys = ["weights"] if "weights" in keys else keys
        owners = [core, *(self._params[key.rpartition("__")[0]] for key in keys if "__" in key)]
        owner = next((each for each in owners if hasattr(each, "weight_domain")), None)
        if domain is None and owner is None:
            raise ValueError(
                f"{self._title} has no domain of its own; pass domain=, such as a Box that names "
                "some of its parameters: Box({'alpha': (1e-3, 1e3)}, log=True)"
            )
        self.domain = domain or self._own_domain(owner, data)
        named = [self._prefix + name for name in self.domain.names]
        self._by_name = domain is None and not keys and set(named) <= self._params.keys()
        self._keys = named if self._by_name else keys
        if not (self._by_name or len(keys) == 1 or (not keys and hasattr(core, "weight_trainer"))):
            raise self._unknown_names("and it has no single `weights` parameter either")
        if domain is not None:
            self._check_names(owner, data)

    def _check_names(self, owner: Any, data: SearchData) -> None:
        """Raise if the user's domain, taken as the weights, seems meant for something else."""
        names = self.domain.names
        own = None if owner is None else self._own_domain(owner, data).names
        if names == own:
            return
        if any(name in self._params or "__" in name for name in names):
            raise self._unknown_names("though it seems meant to set parameters")
        if own is not None and (len(names) != len(own) or set(names) == set(own)):
            raise ValueError(
                f"domain has the weights {names}, but {self._title} takes {own}; give that many "
                "in that order, or name only parameters of the estimator"
            )

    def _unknown_names(self, but: str) -> ValueError:
        unknown = [name for name in self.domain.names if name not in self._params]
        return ValueError(
            f"domain names {unknown}, which are no parameters of {self._title}, {but}; "
            f"choose from {sorted(self._params)}"
        )

    def _own_domain(self, owner: Any, data: SearchData) -> Domain:
        params = data.params_for("fit")
        weight, _ = params.pop("sample_weight", None), params.pop("task", None)
        X = fit_head(clone(self.estimator), data, params) if self._prefix else data.X
        domain = owner.weight_domain(X, data.y, weight)
        check_domain(domain)
        return domain

    def _own_keys(self, core: Any, data: SearchData) -> list[str]:
        if not hasattr(core, "weight_domain") or self._prefix + "weights" in self._params:
            return []
        return [self._prefix + name for name in self._own_domain(core, data).names]


def seeded(estimator: Any, seed: int) -> Any:
    """Return a clone without any ``random_state=None``, so that arms differ in weights alone."""
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params")):
        raise TypeError(f"estimator must be a scikit-learn estimator instance; got {estimator!r}")
    params = estimator.get_params()
    unseeded = [key for key in params if _is_named(key, "random_state") and params[key] is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))


def fitted_model_args(estimator: Any, names: Iterable[str]) -> list[str]:
    """Return those `names` of fit parameters that hold fitted models, for it or for a step."""
    parts, paths = estimator.get_params(), (name.rpartition("__") for name in names)
    return [
        path + joint + name
        for path, joint, name in paths
        if name in hook(parts.get(path, estimator), "fitted_model_args")
    ]


def _is_named(key: str, name: str) -> bool:
    return key.rpartition("__")[2] == name
