"""Calls to a model that may be a pipeline, whose first steps need not be run for every arm."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from objadapt.adaptation.search._rows import Rows


def is_chain(estimator: Any) -> bool:
    """Tell whether this is a plain pipeline, whose fit parameters are named after their steps."""
    return type(estimator) is Pipeline and not get_config()["enable_metadata_routing"]


def fit_head(chain: Any, data: Rows, params: dict[str, Any]) -> Any:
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


class Exam:
    """Validation rows that are put to one model after another.

    Pipelines that share their fitted first steps also share what those steps make of the rows.
    So do models that have prepared features or elements in common, through `_read_once`.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._head: list[Any] = []
        self._X = rows.X
        self._read: Any = None

    def output(self, model: Any, method: str) -> Any:
        """Return what the model's `method` gives for the rows."""
        X, task = self._rows.X, self._rows.task
        if is_chain(model):
            head = [step for _, step in model.steps[:-1]]
            if list(map(id, head)) != list(map(id, self._head)):
                self._X, self._head, self._read = _transform(model, X), head, None
            model, X = model[-1], self._X
        if hasattr(type(model), "_read_once"):  # not a wrapper that merely forwards attributes
            X = self._read = model._read_once(X, self._read)
        return respond(model, method, X, **({} if task is None else {"task": task}))


def _transform(chain: Any, X: Any) -> Any:
    """Apply all but the last step of a fitted pipeline."""
    for _, step in chain.steps[:-1]:
        if step is not None and not isinstance(step, str):  # "passthrough"
            X = step.transform(X)
    return X
