"""What every picture needs: its axes, and safe labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_TICKS = 30


def axes_for(ax: Any) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    try:
        from matplotlib.axes import Axes
    except ImportError:
        raise ImportError("pictures need matplotlib; run `pip install matplotlib`") from None
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, or None; got {type(ax).__name__}")
    return ax


def as_label(value: object) -> str:
    """Return a user's name as a label that matplotlib does not take for a formula."""
    return str(value).replace("$", r"\$")
