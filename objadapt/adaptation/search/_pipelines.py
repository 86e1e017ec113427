"""Calls to a model that may be a pipeline, whose first steps need not be run for every arm."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from objadapt.adaptation._protocol import ArmPredictor, hook
from objadapt.adaptation.search._rows import SearchData


def is_chain(estimator: Any) -> bool:
    """Tell whether this is a plain pipeline, whose fit parameters are named after their steps."""
    return type(estimator) is Pipeline and not get_config()["enable_metadata_routing"]


def fit_head(chain: Any, data: SearchData, params: dict[str, Any]) -> Any:
    """Fit all but the last step of a pipeline in place, and return what they make of X."""
    last = chain.steps[-1]
    head = Pipeline([*chain.steps[:-1], (last[0], "passthrough")], memory=chain.memory)
    theirs = {key: value for key, value in params.items() if not key.startswith(f"{last[0]}__")}
    X = head.fit_transform(data.X, data.y, **theirs)
    chain.steps = [*head.steps[:-1], last]
    return X


def respond(model: Any, method: str, X: Any, *y: Any, **params: Any) -> Any:
    """Call a fitted model's method. In a pipeline, the keywords are for the last step."""
    if params and is_chain(model):
        return respond(model[-1], method, _transform(model, X), *y, **params)
    return getattr(model, method)(X, *y, **params)


class ValidationRows:
    """Rows that one model after another predicts.

    Pipelines that share their fitted first steps also share what those steps make of the rows.
    """

    def __init__(self, data: SearchData) -> None:
        self._X, self._params = data.X, {} if data.task is None else {"task": data.task}
        self._head: list[Any] | None = None  # the steps that made `_features`
        self._features = data.X
        self._predict: ArmPredictor | None = None

    def output(self, model: Any, method: str) -> Any:
        """Return what the model's `method` gives for the rows."""
        head = [step for _, step in model.steps[:-1]] if is_chain(model) else []
        last = model[-1] if is_chain(model) else model
        if self._head is None or list(map(id, head)) != list(map(id, self._head)):
            features = _transform(model, self._X) if head else self._X
            self._predict = hook(last, "arm_predictor")(features, **self._params)
            self._head, self._features = head, features
        if self._predict is None:
            return respond(last, method, self._features, **self._params)
        return self._predict(last, method)


def _transform(chain: Any, X: Any) -> Any:
    """Apply all but the last step of a fitted pipeline."""
    for _, step in chain.steps[:-1]:
        if step is not None and not isinstance(step, str):  # "passthrough"
            X = step.transform(X)
    return X
