"""The term w_t·x + b_t, as Newton steps that follow the trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.boosting.folded import FoldedTrees
from objadapt.multitask._auto import has_likelihood
from objadapt.multitask._couplings import scaling_of
from objadapt.multitask._cv import MultiTaskRidgeCV
from objadapt.multitask._data import Complete, Entries
from objadapt.multitask._ids import Ids
from objadapt.multitask._moments import Moments
from objadapt.multitask._problem import Problem
from objadapt.multitask._solvers.choice import choose_form
from objadapt.multitask._solvers.evidence import most_likely
from objadapt.multitask._solvers.mixed import MixedFit, Prior, Roots

_FARTHEST = 30.0  # of a working target from the fit under a link, which keeps outliers finite
_CHOOSE_AT = (0, 30)  # rounds; by then the trees have taken most of what is not linear
_Settings = Prior | MultiTaskRidgeCV


def linear_scores(coef: FloatArray, Z: FloatArray, task: IndexArray | None) -> FloatArray:
    """Apply `coef`, of shape (n_outputs, n_tasks, 1 + n_features) with the intercept first."""
    if task is None:
        return coef[:, 0, :1] + coef[:, 0, 1:] @ Z.T
    rows = Entries(Z, np.zeros(len(Z)), np.ones(len(Z)), coef.shape[1], np.arange(len(Z)), task)
    return np.array([rows.sample(np.ascontiguousarray(w[:, 1:])) + w[task, 0] for w in coef])


@dataclass(frozen=True)
class LinearPart:
    """Each lane's coefficients. With ids, each output has its own tasks; without, it is one."""

    Z: FloatArray
    task: IndexArray | None
    tasks: Ids
    coupling: Any
    coefs: tuple[FloatArray, ...] = ()
    chosen: tuple[_Settings, ...] = ()
    choices: int = 0

    def refitted(self, run: FoldedTrees) -> "LinearPart":
        """Take a Newton step in each lane."""
        own = [linear_scores(coef, self.Z, self.task) for coef in self.coefs]
        own, part = own or [np.zeros(run.y.shape)] * len(run.F), self
        if self.choices < len(_CHOOSE_AT) and run.n_rounds >= _CHOOSE_AT[self.choices]:
            part = replace(self, chosen=self._choose(run, own), choices=self.choices + 1)
        coefs = []
        for F, weight, before in zip(run.F, run.lanes, own, strict=True):
            step, curvature = _newton_step(run, F)
            coefs.append(part._solve(run, before + step, weight * curvature))
            F += linear_scores(coefs[-1], self.Z, self.task) - before
        return replace(part, coefs=tuple(coefs))

    def _choose(self, run: FoldedTrees, own: list[FloatArray]) -> tuple[_Settings, ...]:
        """Choose the penalties on all rows, each under trees that have not seen it if there are."""
        trees = run.F[0] - own[0]
        for F, before, rows in zip(run.F, own, run.folds, strict=False):
            trees[:, rows] = F[:, rows] - before[:, rows]
        step, curvature = _newton_step(run, trees + own[-1])
        targets, weight = own[-1] + step, run.weight * curvature
        return tuple(map(self._penalties_for, self._problems(run, targets, weight)))

    def _penalties_for(self, data: Complete | Entries) -> _Settings:
        if isinstance(self.coupling, str) and self.coupling == "auto" and has_likelihood(data):
            assert isinstance(data, Entries)
            return most_likely(Roots.of(data, data.counts, centre=True), "coupled").prior
        model = MultiTaskRidgeCV(coupling=self.coupling)
        if isinstance(data, Complete):
            model.fit(data.X, data.y, data.weight[:, 0])
        else:  # a task without this target must keep its place
            assert self.task is not None
            y, weight = np.zeros((2, len(self.Z)))
            y[data.row], weight[data.row] = data.y, data.weight
            model.fit(self.Z, y, weight, task=self.tasks[self.task])
        return model

    def _solve(self, run: FoldedTrees, targets: FloatArray, weight: FloatArray) -> FloatArray:
        coefs = np.array(list(map(_ridge, self._problems(run, targets, weight), self.chosen)))
        return coefs.swapaxes(0, 1) if self.task is None else coefs

    def _problems(
        self, run: FoldedTrees, targets: FloatArray, weight: FloatArray
    ) -> list[Complete | Entries]:
        if self.task is None:
            return [Complete(self.Z, targets.T.copy(), weight[:, None], len(targets))]
        targets = np.where(np.isnan(run.y), np.nan, targets)
        return [Entries.from_rows(self.Z, y, weight, self.task, len(self.tasks)) for y in targets]


def _ridge(data: Complete | Entries, settings: _Settings) -> FloatArray:
    if not data.task_weights.any():
        return np.zeros((data.n_tasks, 1 + data.n_features))
    if isinstance(settings, Prior):
        assert isinstance(data, Entries)
        roots = Roots.of(data, data.counts, centre=True)
        coef, level = MixedFit(roots, settings.basis, settings.ratio).solution()
    else:
        source = Moments.of(data) if choose_form(data) == "primal" else data
        options = scaling_of(settings.best_coupling_, settings.fit_intercept_, data.n_features)
        problem = Problem(source, settings.fit_intercept_, **options)
        coef, level = problem.solve(settings._penalty, settings.alpha_).solution
    return np.column_stack([level, coef])


def _newton_step(run: FoldedTrees, F: FloatArray) -> tuple[FloatArray, Any]:
    residual, curvature = run.newton(F)
    if curvature is None:
        return residual, 1.0
    curvature = np.maximum(curvature, np.abs(residual).max(axis=0) / _FARTHEST)
    return residual / curvature, curvature
