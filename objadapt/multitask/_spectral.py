"""Regularisation by spectral filters."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from objadapt._utils.state import storable
from objadapt._utils.validation import all_or_nothing, check_choice, check_count
from objadapt.multitask._base import MultiTaskRegression
from objadapt.multitask._data import Complete
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._problem import Problem
from objadapt.multitask._solvers.choice import Dual, choose_form, least_squares
from objadapt.multitask._solvers.rotation import Rotation, early_stopping, projection


@storable("MultiTaskSpectral")
class MultiTaskSpectral(MultiTaskRegression):
    """Least squares for a complete Y, regularised by a spectral filter.

    Each pair of an eigenvalue s² of XᵀX (or of the kernel matrix) and an eigenvalue σ of A has the
    strength z = s² / σ. The filter says what share of that component's least-squares fit to keep.

    Parameters
    ----------
    filter : {"early_stopping", "projection", "tikhonov"}, default="early_stopping"
        "early_stopping" keeps 1 - (1 - z / max z)^n_iter, as `n_iter` gradient steps do that are
        preconditioned by A⁻¹. "projection" keeps the components with z ≥ alpha. "tikhonov" keeps
        z / (z + alpha), which is `MultiTaskRidge`.
    alpha : float, default=1.0
        For "projection" and "tikhonov".
    n_iter : int, default=100
        For "early_stopping". It costs nothing, since the steps are taken in closed form.
    coupling, fit_intercept
        As in `MultiTaskRidge`. Only "tikhonov" can learn the coupling.
    kernel : str or callable, optional
        None is a linear model.
    gamma, kernel_params
        As in `MultiTaskKernelRidge`.

    Attributes
    ----------
    coef_, intercept_, tasks_, coupling_
        As in `MultiTaskRidge`. With a kernel, `dual_coef_` and `X_fit_` replace `coef_`.
    """

    def __init__(
        self,
        filter: str = "early_stopping",
        *,
        alpha: float = 1.0,
        n_iter: int = 100,
        coupling: Any = None,
        kernel: Any = None,
        gamma: float | str | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        fit_intercept: bool | str = True,
    ) -> None:
        self.filter = filter
        self.alpha = alpha
        self.n_iter = n_iter
        self.coupling = coupling
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Fit all tasks together.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The features.
        y : array-like of shape (n, T) or (n,)
            One column a task, without NaN.
        sample_weight : array-like of shape (n,), optional
            Each row's weight.
        """
        return self._solve(*self._prepare(X, y, sample_weight))

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: Any = None) -> tuple[Problem]:
        check_choice("filter", self.filter, ["early_stopping", "projection", "tikhonov"])
        check_count("n_iter", self.n_iter)
        intercept, data = self._intercept(), self._read(X, y, sample_weight, task).data
        if not isinstance(data, Complete):
            raise ValueError(
                "a spectral filter needs a complete y, but y has NaN, or the coupling names a task "
                "that y lacks; use MultiTaskRidge or MultiTaskKernelRidge"
            )
        form = choose_form(data, iterative=False)
        source = Moments.of(data) if form == "primal" else data
        return (self._problem(source, intercept, system=partial(least_squares, form=form)),)

    def _solve(self, problem: Problem) -> Self:
        coupling, alpha = self._coupling_matrix(), float(self.alpha)
        if self.filter == "tikhonov":
            return self._keep(problem.solve(coupling, alpha))
        if not isinstance(coupling, Penalty):
            raise ValueError(
                f"filter={self.filter!r} minimises no objective, so it cannot learn a coupling; "
                "pass the coupling_ that a MultiTaskRidge has learned"
            )
        assert isinstance(problem.system, Rotation | Dual)
        stop_early = partial(early_stopping, n_iter=int(self.n_iter))
        kept = partial(projection, alpha=alpha) if self.filter == "projection" else stop_early
        return self._keep(problem.finish(problem.system.filter(coupling, kept), coupling))
