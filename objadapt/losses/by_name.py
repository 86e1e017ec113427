"""Losses by name."""

from collections.abc import Callable

from objadapt.losses._base import Loss
from objadapt.losses._pointwise import Absolute, Gamma, Huber, Logistic, Poisson, Squared

NAMED: dict[str, Callable[[], Loss]] = {
    "squared": Squared,
    "absolute": Absolute,
    "huber": Huber,
    "logistic": Logistic,
    "poisson": Poisson,
    "gamma": Gamma,
}


def as_loss(loss: object, name: str = "loss") -> Loss:
    """Return `loss` if it is a Loss, or the one that it names; `name` is the caller's argument."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, str) and loss in NAMED:
        return NAMED[loss]()
    if isinstance(loss, type) and issubclass(loss, Loss):
        raise TypeError(f"{name} is the class {loss.__name__}; call it to make an instance")
    kind = ValueError if isinstance(loss, str) else TypeError
    raise kind(
        f"{name} must be one of {', '.join(map(repr, NAMED))}, or an instance of "
        f"objadapt.losses.Loss such as Quantile(0.9); got {loss!r}"
    )
