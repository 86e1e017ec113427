"""What `ObjectiveSearch` asks of an estimator."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from objadapt._utils.validation import FloatArray
from objadapt.domains import Domain

WeightTrainer = Callable[[FloatArray, Any], Any]
ArmPredictor = Callable[[Any, str], Any]


@runtime_checkable
class Adaptable(Protocol):
    """An estimator that can reach new weights more cheaply than by a new `fit`.

    There is no need to inherit from this class. `ObjectiveSearch` looks up each member on its own,
    so an estimator may offer only `weight_domain`. One without `weight_trainer` is cloned and
    fitted for each arm.

    Attributes
    ----------
    adapt_modes : tuple of str
        The modes that `weight_trainer` supports, fastest first: any of "warm", "boost" and
        "refit". The last is always supported, and need not be listed.
    """

    adapt_modes: tuple[str, ...]

    def weight_domain(self, X: Any, y: Any, sample_weight: Any = None) -> Domain:
        """Return the domain to search when the user names none."""
        ...

    def weight_trainer(
        self, X: Any, y: Any, sample_weight: Any = None, *, mode: str, **fit_params: Any
    ) -> WeightTrainer:
        """Prepare the data once, leave `self` unfitted, and return ``train(weights, nearest)``.

        ``train`` returns a new fitted estimator with those weights. `nearest` is the earlier model
        whose weights are closest, or None, and must not be changed. For the search's final model
        it may have been fitted on other rows, and in a pipeline on other features. With
        ``mode="refit"`` it is ignored, and the result equals that of a fresh `fit`.
        """
        ...


class SearchHooks(Protocol):
    """All else that `ObjectiveSearch` reads from an estimator. Each member is optional.

    Attributes
    ----------
    threshold_param : str or None, default="threshold"
        In an estimator with `weight_domain`, the parameter that names the label measure for which
        `predict` is tuned. Arms that are judged on their scores get None, to skip that work.
    fitted_model_args : tuple of str, default=("elements",)
        The arguments of `fit` that hold fitted models. They are never split by rows, and they need
        ``X_val``, since the models may have seen the rows that would be held out.
    """

    threshold_param: str | None = "threshold"
    fitted_model_args: tuple[str, ...] = ("elements",)

    def task_ids(self, X: Any) -> Any:
        """Return each row's task if X holds it, or else None. Splits are even over the tasks."""

    def rough_params(self, X: Any, y: Any) -> dict[str, Any] | None:
        """Return parameters that train a warm arm only as far as its judgement needs, or None.

        The final model is then trained again with the estimator's own.
        """

    def arm_predictor(self, X: Any, **params: Any) -> ArmPredictor | None:
        """Prepare the validation rows once, and return ``predict(model, method)``, or else None.

        It is called on the first fitted arm. ``predict`` must give what
        ``getattr(model, method)(X, **params)`` would, for any model of this class.
        """


def hook(estimator: Any, name: str) -> Any:
    """Return a member of `SearchHooks`: the estimator's own, or else the default."""
    default = getattr(SearchHooks, name)
    if not callable(default):
        return getattr(estimator, name, default)
    # By the class: a wrapper that merely forwards attributes may change the rows on their way.
    is_offered = callable(getattr(type(estimator), name, None)) and hasattr(estimator, name)
    return getattr(estimator, name) if is_offered else default.__get__(estimator)
