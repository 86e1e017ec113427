"""Choose and run the solver for a loss other than the squared one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray
from objadapt.losses import PointwiseLoss
from objadapt.losses.traits import curvatures, shortcuts
from objadapt.multitask._data import Data, Entries, Solution
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers import smooth
from objadapt.multitask._solvers.choice import choose_form, kernel_features
from objadapt.multitask._solvers.interior import interior_point, with_middle_intercepts
from objadapt.multitask._solvers.linalg import warn_unconverged
from objadapt.multitask._solvers.smooth import PenalisedLoss, SolverResult
from objadapt.multitask._solvers.system import System

_MAX_ITER = {"auto": 200, "lbfgs": 20_000, "gd": 100_000}
# Newton's method is slow when Huber's loss is nearly the absolute one. So it needs this share of
# the residuals within delta, and after this many steps the interior-point method takes over.
_HUBER_INLIERS = 0.25
_HUBER_NEWTON_STEPS = 12


@dataclass(frozen=True)
class Method:
    """A loss, and how to minimise it."""

    loss: PointwiseLoss
    solver: str
    tol: float
    max_iter: int | None
    verbose: bool
    offset: float  # added to every score
    steps: list[int] = field(default_factory=list)  # how many each solve has taken


class OtherLoss(System):
    """The data term 2 Σ ω loss."""

    source: Data

    def __init__(self, source: Data, centre: bool, method: Method) -> None:
        super().__init__(source, centre)
        self.method = method
        # Moving the origin to the mean changes only the intercepts, and frees them from W.
        self._data, self._origin = source, np.zeros(source.n_features)
        if centre and not source.is_kernel:
            self._data, self._origin = source.shifted()

    def loss(self, solution: Solution) -> float:
        data = self.source
        values = self.method.loss.entry_values(data.y, data.predict(solution) + self.method.offset)
        return 2 * float((data.weight * values).sum())

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        return self.solve_in_metric(penalty, alpha, None, start)

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty | None, start: Solution | None = None
    ) -> Solution:
        method = self.method
        with progress_bar(None, "minimising", method.verbose, unit="step") as bar:

            def on_step() -> None:
                method.steps[-1] += 1
                bar.update()

            method.steps.append(0)
            problem = self._data, method.loss, penalty, alpha, self.centre
            objective = PenalisedLoss(*problem, method.tol, on_step, method.offset, metric)
            coef, intercept = start or objective.zero()
            start = Solution(coef, intercept + coef @ self._origin)
            (coef, intercept), converged = self._run(objective, start)
        if not converged:
            cure = "raise max_iter or alpha, or put the features on one scale"
            warn_unconverged(f"solver={method.solver!r}", cure)
        return Solution(coef, intercept - coef @ self._origin)

    def _run(self, objective: PenalisedLoss, start: Solution) -> SolverResult:
        method, box = self.method, shortcuts(self.method.loss).dual_box
        if method.solver == "gd":
            return smooth.gradient_descent(objective, start, method.max_iter or _MAX_ITER["gd"])
        is_smooth = box is None or box.kappa > 0
        if method.solver == "lbfgs" or (is_smooth and choose_form(self._entries) == "matrix-free"):
            return self._lbfgs(objective, start)
        objective = replace(objective, data=self._entries)
        limit = method.max_iter or _MAX_ITER["auto"]
        if box is None:
            return smooth.newton(objective, start, limit)
        outcome = self._newton_first(objective, start, limit) if is_smooth else None
        solution, converged = outcome or interior_point(objective, box, limit)
        if self.centre:
            solution = with_middle_intercepts(self._entries, box, solution)
        return solution, converged

    def _newton_first(
        self, objective: PenalisedLoss, start: Solution, limit: int
    ) -> SolverResult | None:
        data, limit = objective.data, min(limit, _HUBER_NEWTON_STEPS)
        start = start if start.coef.any() else objective.weighted_fit(data.y, np.ones(1), None)
        if curvatures(objective.loss, data.y, data.predict(start)).mean() < _HUBER_INLIERS:
            return None
        solution, converged = smooth.newton(objective, start, limit)
        return (solution, True) if converged else None

    def _lbfgs(self, objective: PenalisedLoss, start: Solution) -> SolverResult:
        limit = self.method.max_iter or _MAX_ITER["lbfgs"]
        if not self.source.is_kernel:
            return smooth.lbfgs(objective, start, limit)
        features, to_dual = self._features
        explicit = replace(objective, data=replace(self.source, X=features, is_kernel=False))
        start = start._replace(coef=start.coef @ features)
        solution, converged = smooth.lbfgs(explicit, start, limit)
        return solution._replace(coef=solution.coef @ to_dual), converged

    @cached_property
    def _entries(self) -> Entries:
        return self._data.as_entries()

    @cached_property
    def _features(self) -> tuple[FloatArray, FloatArray]:
        return kernel_features(self.source.X)
