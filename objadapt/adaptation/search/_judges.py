"""The search's `prefer`: the evaluation of each arm's models, and the comparison of two."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt._data.arrays import check_finite
from objadapt._data.containers import plain
from objadapt._data.labels import as_codes, has_signs
from objadapt._data.missing import missing
from objadapt._utils.validation import is_sparse
from objadapt.adaptation.search._pipelines import ValidationRows, respond
from objadapt.adaptation.search._plan import Plan
from objadapt.adaptation.search._rows import SearchData
from objadapt.metrics.by_name import NUMERIC_MEASURES, check_measure


class Judge:
    """Judges by a function ``f(y_val, scores_a, scores_b)``. An evaluation is the scores."""

    method = "decision_function"  # what the models are asked for, if that is known
    greater_is_better: bool | None = None  # if an evaluation is a number

    def __init__(self, prefer: Any, plan: Plan) -> None:
        self._prefer, self._order = prefer, plan.order
        self._parts = [ValidationRows(part) for part in plan.validation]
        self._targets = self._join([part.targets() for part in plan.validation])

    def evaluate(self, models: Sequence[Any]) -> Any:
        """Return what there is to know about an arm, given its model for each fold."""
        return self._join([self._output(*each) for each in zip(models, self._parts, strict=True)])

    def compare(self, a: Any, b: Any) -> Any:
        """Answer a duel between two evaluations."""
        if self.greater_is_better is not None:
            return None if a == b else (a > b) == self.greater_is_better
        return self._prefer(self._targets.copy(), a.copy(), b.copy())  # it may sort them in place

    def _output(self, model: Any, rows: ValidationRows) -> NDArray[Any]:
        method = self.method if hasattr(model, self.method) else "predict"
        output = plain(rows.output(model, method))
        output = output.toarray() if is_sparse(output) else np.asarray(output)
        if output.dtype.kind == "f":
            check_finite(f"the result of {method}", output)
        return output

    def _join(self, pieces: Sequence[Any]) -> NDArray[Any]:
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)[self._order]


class MeasureJudge(Judge):
    """Judges by a measure's name. An evaluation is the measure of the out-of-fold scores."""

    def __init__(self, prefer: str, plan: Plan) -> None:
        super().__init__(prefer, plan)
        self._classes = _classes(prefer, plan.labels, self._targets)
        self._measure, self.greater_is_better, needs_labels = check_measure("prefer", prefer)
        self.method = "predict" if needs_labels else "decision_function"
        weights = [part.by_row.get("sample_weight") for part in plan.validation]
        self._weights = None if weights[0] is None else self._join(weights)
        try:  # before any training
            if self._classes is not None:
                self._targets = self._targets.reshape(-1, 1) == self._classes
            elif prefer not in NUMERIC_MEASURES and not missing(self._targets).any():
                self._targets = as_codes("y", self._targets).view(bool)  # read without a copy
            self._measure(self._targets, self._targets == 1, sample_weight=self._weights)
        except ValueError as error:
            raise ValueError(f"prefer={prefer!r} fails on the validation rows: {error}") from None

    def evaluate(self, models: Sequence[Any]) -> float:
        """Return the measure."""
        scores = super().evaluate(models)
        if self._prefer in NUMERIC_MEASURES and scores.size != self._targets.size:
            raise ValueError(
                f"prefer compares targets of shape {self._targets.shape} with scores of shape "
                f"{scores.shape}; 'r2' and 'rmse' are for regressors"
            )
        return self._measure(self._targets, scores, sample_weight=self._weights)

    def _output(self, model: Any, rows: ValidationRows) -> NDArray[Any]:
        """Return the output, with one column a class if y holds class labels."""
        output = super()._output(model, rows)
        if self._classes is None:
            if self.method != "predict":
                return output
            return self._labels(output, (-1, 1) if has_signs(output) else (0, 1))
        known = getattr(model, "classes_", None)
        is_scores = self.method != "predict" and hasattr(model, "decision_function")
        if self.method == "predict" or (known is not None and not is_scores):
            return self._labels(output, self._classes).reshape(-1, 1) == self._classes
        known = self._classes if known is None else np.asarray(known)
        output = output.reshape(len(output), -1)
        output = np.hstack([-output, output]) if output.shape[1] == 1 else output
        if output.shape[1] != len(known):
            raise ValueError(
                f"prefer={self._prefer!r} needs a score for each of the {len(known)} classes in y; "
                "for a regression, use 'r2' or 'rmse'"
            )
        columns = np.full((len(output), len(self._classes)), output.min() - 1.0)
        columns[:, np.searchsorted(self._classes, known)] = output  # a fold may lack a class
        return columns

    def _labels(self, output: NDArray[Any], classes: Any) -> NDArray[Any]:
        if not np.isin(output, classes).all():
            raise ValueError(
                f"prefer={self._prefer!r} judges classes, but predict gives other values; "
                "use a measure of scores, such as 'macro_auc' or 'rmse'"
            )
        return output


class ScorerJudge(Judge):
    """Judges by a scikit-learn scorer. An evaluation is the mean score over the folds."""

    method, greater_is_better = "", True

    def __init__(self, prefer: Any, plan: Plan) -> None:
        self._prefer = prefer
        self._folds = [_complete_rows(part) for part in plan.validation]

    def evaluate(self, models: Sequence[Any]) -> float | dict[str, float]:
        """Return the score, or the scores by name of a scorer that gives several."""
        scores = [self._score(*each) for each in zip(models, self._folds, strict=True)]
        if isinstance(scores[0], Mapping):
            return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
        if np.isnan(score := np.mean(scores)):
            raise ValueError("the scorer gave the score NaN; use another scorer, or more rows")
        return float(score)

    def _score(self, model: Any, part: SearchData) -> Any:
        model = model if part.task is None else _WithTask(model, part.task)
        y = part.y.toarray() if is_sparse(part.y) else part.y
        params = part.params_for("score")
        # scikit-learn has no public way to ask whether a scorer can be weighted.
        measure = getattr(self._prefer, "_score_func", None)
        measure = measure or (model.score if _is_scorer(self._prefer) else self._prefer)
        if "sample_weight" in params and not _takes(measure, sample_weight=None):
            del params["sample_weight"]
        return self._prefer(model, part.X, y, **params)


class _WithTask:
    """A fitted model that knows the tasks of the rows that a scorer will give it."""

    def __init__(self, model: Any, task: Any) -> None:
        self._model, self._task = model, task

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._model, name)
        if name not in ("predict", "predict_proba", "decision_function", "score"):
            return member

        def bound(*args: Any, **params: Any) -> Any:
            return respond(self._model, name, *args, task=self._task, **params)

        bound.__name__ = name
        return bound


def _classes(prefer: str, labels: NDArray[Any] | None, targets: NDArray[Any]) -> Any:
    """Return the classes, if a multi-label measure is to judge a y of class labels."""
    if labels is None or prefer in NUMERIC_MEASURES:
        return None
    classes = np.unique(labels)
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError(
            f"prefer={prefer!r} judges labels, but y is continuous; use 'r2', 'rmse' or a scorer"
        )
    is_one_label = targets.ndim == 2 and set(classes.tolist()) <= {0, 1}
    return None if is_one_label else classes


def _complete_rows(part: SearchData) -> SearchData:
    """Return the rows without a missing target, since scikit-learn's scorers refuse NaN."""
    complete = ~missing(part.targets()).reshape(len(part), -1).any(1)
    if not complete.any():
        raise ValueError(
            "a scorer judges only rows whose targets are all known, and there is none; "
            "give prefer as a measure's name or a function"
        )
    return part if complete.all() else part.take(np.flatnonzero(complete))


def kind_of_judge(prefer: Any) -> type[Judge]:
    """Check `prefer`, and return the class that judges by it."""
    if isinstance(prefer, str):
        try:
            check_measure("prefer", prefer)
        except ValueError as error:
            raise ValueError(
                f"{error}. For scikit-learn's names, use scoring= or get_scorer(name)"
            ) from None
        return MeasureJudge
    if _is_scorer(prefer):
        return ScorerJudge
    if not callable(prefer) or not _takes(prefer, None, None, None):
        raise TypeError(
            "prefer must be a measure's name, a scorer, or a function f(y_val, scores_a, scores_b)"
            f"; got {prefer!r}. Wrap a function f(y_true, y_pred) in sklearn.metrics.make_scorer"
        )
    return Judge


def _is_scorer(value: Any) -> bool:
    # scikit-learn has no public base class of scorers.
    return any(base.__module__.startswith("sklearn.metrics") for base in type(value).__mro__)


def _takes(function: Callable[..., Any], *args: Any, **params: Any) -> bool:
    """Tell whether `function` takes exactly these `args`, or among others these `params`."""
    try:
        signature = inspect.signature(function)
        signature.bind(*args) if args else signature.bind_partial(**params)
    except TypeError:
        return False
    except ValueError:  # compiled, without a signature
        pass
    return True
