"""A fitted mix, and its answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse, special

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.tabular._scaling import Scaling
from objadapt.tabular.mix.views import Compact
from objadapt.tabular.prepared import Answers, Prepared
from objadapt.tabular.targets import TargetKind

_SUREST = 1e-4  # no probability is nearer to 0 or 1


@storable("TableMix")
@dataclass(eq=False, repr=False)
class Mix:
    """Σ share · element. The elements' values are standardised targets, or probabilities."""

    kind: TargetKind
    linear: Prepared
    task_flags: Any = None  # the tasks, if the linear model has a 0/1 column for each and no ids
    compact: Compact | None = None
    stacked: bool = False  # the trees see the linear model's values, which stand for the text
    kernel_tasks: Any = None
    targets: Scaling | None = None
    others: dict[str, Any] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=lambda: {"linear": 1.0})
    thresholds: Any = None

    @property
    def elements(self) -> dict[str, Any]:
        """The fitted models by name."""
        return {"linear": self.linear.estimator, **self.others}

    def answer(self, X: Any, ids: dict[str, Any], only: str | None = None) -> Answers:
        """Answer for encoded rows, by the mix or by `only` one element."""
        shares = {only: 1.0} if only else {name: s for name, s in self.shares.items() if s}
        if list(shares) == ["linear"] and (only or self.thresholds is None):
            return self.linear.answer(*self.for_linear(X, ids))
        values, compact = {}, self.compact(X) if self.compact else None
        if "linear" in shares or self.stacked:
            values["linear"] = self.values_of(self.linear.answer(*self.for_linear(X, ids)))
        if "trees" in shares:
            features = self.for_trees(compact, values.get("linear"))
            values["trees"] = self.others["trees"].predict(features, **ids)
        if "kernel" in shares:
            values["kernel"] = self.others["kernel"].predict(self.for_kernel(compact, ids))
        return self.answers_of(sum(share * values[name] for name, share in shares.items()))

    def for_linear(self, X: Any, ids: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the linear model's features and ids."""
        if self.task_flags is None:
            return X, ids
        codes = _codes(self.task_flags, ids["task"])
        rows = np.flatnonzero(codes >= 0)
        shape = len(codes), len(self.task_flags)
        flags = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape)
        return sparse.csr_array(sparse.hstack([X, flags], "csr")), {}

    def for_trees(self, compact: Any, linear: Any) -> FloatArray:
        """Return the trees' features."""
        return np.hstack([compact, linear]) if self.stacked else compact

    def for_kernel(self, compact: Any, ids: dict[str, Any]) -> FloatArray:
        """Return the kernel's features, with the task as one more category."""
        if self.kernel_tasks is None:
            return compact
        return np.column_stack([compact, _codes(self.kernel_tasks, ids["task"])])

    def values_of(self, answers: Answers) -> FloatArray:
        """Return the linear model's answers in the units that are mixed."""
        if self.targets is not None:
            return self.targets.apply(answers.guess, fill=False)
        assert answers.probabilities is not None
        return answers.probabilities

    def answers_of(self, values: Any) -> Answers:
        """Return the answers for mixed values."""
        if self.targets is not None:
            return Answers(guess := self.targets.undo(values), guess)
        probabilities = values.clip(_SUREST, 1 - _SUREST)
        scores = special.logit(probabilities)
        guess = scores > 0 if self.thresholds is None else self.thresholds.apply(scores)
        return Answers(guess.astype(float), scores, probabilities)


def _codes(tasks: Any, ids: Any) -> Any:
    """Return each id's position in the sorted `tasks`, or -1."""
    found = np.searchsorted(tasks, ids).clip(max=len(tasks) - 1)
    return np.where(tasks[found] == ids, found, -1)
