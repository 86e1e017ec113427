"""Pictures of studies and multi-task models.

Each function draws on `ax`, or on a new figure, and returns the Axes. They need matplotlib, which
the extra ``objadapt[plot]`` installs.
"""

from objadapt.plot._findings import ranking, summary, tradeoff
from objadapt.plot._models import coupling, path
from objadapt.plot._regret import regret
from objadapt.plot._weights import weights

__all__ = ["coupling", "path", "ranking", "regret", "summary", "tradeoff", "weights"]
