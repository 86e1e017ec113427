"""What `ObjectiveSearch` asks of an estimator."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from objadapt._utils.validation import FloatArray
from objadapt.domains import Domain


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
    ) -> Callable[[FloatArray, Any], Any]:
        """Prepare the data once, leave `self` unfitted, and return ``train(weights, nearest)``.

        ``train`` returns a new fitted estimator with those weights. `nearest` is the earlier model
        whose weights are closest, or None, and must not be changed. For the search's final model
        it may have been fitted on other rows. With ``mode="refit"`` it is ignored, and the result
        equals that of a fresh `fit`.
        """
        ...
