"""The couplings that users name. Each turns into a `Penalty` once the tasks are known."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator

from objadapt._data.arrays import as_csr, as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import check_count, check_real, is_sparse
from objadapt.multitask import _ids
from objadapt.multitask._ids import Ids
from objadapt.multitask._penalties import Blocks, Matrix, Penalty, Unknown, weighted_sum

_NO_IDS: Ids = np.empty(0, np.int64)
# The share of a matrix's largest entry that may be put down to rounding, in float32 too.
_ROUNDING = 1e-6


class Coupling(BaseEstimator):
    """How the tasks are related: the matrix A of the penalty Tr(W A Wᵀ)."""

    _is_fixed = True  # A does not depend on the data

    def _named_tasks(self) -> Ids:
        """Return the ids that the coupling names. They become tasks even without data."""
        return _NO_IDS

    def _penalty(self, tasks: Ids) -> Penalty | Unknown:
        """Check the parameters, and return A with its rows in the order of `tasks`."""
        raise NotImplementedError


@storable("Isotropic")
class Isotropic(Coupling):
    """Pull every task towards the mean of all tasks: A = I - (strength / T) 11ᵀ.

    Parameters
    ----------
    strength : float in [0, 1]
        0 leaves the tasks independent. At 1 the mean is not penalised at all, and `alpha` says how
        far the tasks may stray from it. Useful values lie near 1: 0.9, 0.99, 0.999.
    """

    def __init__(self, strength: float) -> None:
        self.strength = strength

    def _penalty(self, tasks: Ids) -> Penalty:
        strength = check_real("Isotropic's strength", self.strength, low=0, high=1)
        return Blocks.one_group(len(tasks), common=1 - strength)


@storable("ScaledIsotropic")
class ScaledIsotropic(Isotropic):
    """`Isotropic` as `MultiTaskRidgeCV` chose it, with the two settings that were chosen with it.

    `MultiTaskRidge` takes them as its defaults, so alpha, coupling and intercept name the model.
    """

    def __init__(self, strength: float, intercept_ratio: Any, feature_scales: Any) -> None:
        self.strength = strength
        self.intercept_ratio = intercept_ratio  # intercept_alpha / alpha, or None
        self.feature_scales = feature_scales


def scaling_of(coupling: Any, intercept: bool | str, n_features: int) -> dict[str, Any]:
    """Return what a `ScaledIsotropic` brings along, as options of a `Problem`."""
    if not isinstance(coupling, ScaledIsotropic) or len(coupling.feature_scales) != n_features:
        return {"scales": None, "intercept_ratio": None}
    ratio = coupling.intercept_ratio if intercept == "coupled" else None
    return {"scales": coupling.feature_scales, "intercept_ratio": ratio}


@storable("Separate")
class Separate(Coupling):
    """Leave the tasks independent, each with a penalty of its own: A = diag(weights).

    Parameters
    ----------
    weights : array-like of shape (T,)
        Positive, and in the order of ``tasks_``. Task t has the penalty ``alpha * weights[t]``.
    """

    def __init__(self, weights: Any) -> None:
        self.weights = weights

    def _penalty(self, tasks: Ids) -> Penalty:
        weights = as_floats("Separate's weights", self.weights, ndim=1)
        if len(weights) != len(tasks):
            raise ValueError(f"Separate has {len(weights)} weights for {len(tasks)} tasks")
        if weights.min() <= 0:
            raise ValueError(f"Separate's weights must be above 0; got {weights.min():g}")
        values, group = np.unique(weights, return_inverse=True)
        return Blocks(group.astype(np.intp, copy=False), values, values)


@storable("Graph")
class Graph(Coupling):
    """Pull neighbours together: Σ M[t, s] |w_t - w_s|² + gamma Σ |w_t|².

    The sum runs over ordered pairs, so A = 2L + gamma I for a symmetric M with Laplacian L.

    Parameters
    ----------
    adjacency : array-like, sparse matrix, DataFrame or dict
        The non-negative weights M. An array follows the order of ``tasks_``. A DataFrame, or a dict
        ``{task: {neighbour: weight}}`` or ``{task: [neighbours]}``, is aligned by task id, and may
        name tasks that have no data.
    gamma : float, default=1.0
        The weight of the plain ridge penalty.
    """

    def __init__(self, adjacency: Any, gamma: float = 1.0) -> None:
        self.adjacency = adjacency
        self.gamma = gamma

    def _named_tasks(self) -> Ids:
        return _read_square("adjacency", self.adjacency)[0] if _has_ids(self.adjacency) else _NO_IDS

    def _penalty(self, tasks: Ids) -> Penalty:
        gamma = check_real("Graph's gamma", self.gamma, low=0)
        M = _aligned_square("adjacency", self.adjacency, tasks)
        if M.min() < 0:
            raise ValueError(f"adjacency has the negative weight {M.min():g}; use 0 or more")
        M = M + M.T
        degrees = sparse.csr_array(sparse.diags(np.ravel(M.sum(axis=1)) + gamma))
        return Matrix(degrees - M, definite=gamma > 0)


@storable("Clusters")
class Clusters(Coupling):
    """Pull the tasks of each cluster together: `Graph` with M = 1 inside a cluster.

    Parameters
    ----------
    labels : array-like, Series or dict
        Each task's cluster. An array follows the order of ``tasks_``. A Series or a dict is aligned
        by task id, and may name tasks that have no data.
    gamma : float, default=1.0
        The weight of the plain ridge penalty.
    """

    def __init__(self, labels: Any, gamma: float = 1.0) -> None:
        self.labels = labels
        self.gamma = gamma

    def _named_tasks(self) -> Ids:
        return _distinct_ids("labels", self.labels.keys()) if _has_ids(self.labels) else _NO_IDS

    def _penalty(self, tasks: Ids) -> Penalty:
        gamma = check_real("Clusters' gamma", self.gamma, low=0)
        is_dict = isinstance(self.labels, Mapping)
        labels = _ids.as_ids("labels", list(self.labels.values()) if is_dict else self.labels)
        if _has_ids(self.labels):
            labels = labels[_positions("labels", self._named_tasks(), tasks)]
        elif len(labels) != len(tasks):
            raise _wrong_size("labels", f"{len(labels)} values", tasks)
        group = _ids.encode(labels)[1]
        sizes = np.bincount(group)
        return Blocks(group, 2.0 * sizes + gamma, np.full(len(sizes), gamma))


@storable("Learned")
class Learned(Coupling):
    """Learn A together with W, under the extra penalty gamma Tr(A^-power).

    The joint problem is convex: it penalises the singular values of W to the power
    2 power / (power + 1), and so draws the tasks into a common subspace.

    Parameters
    ----------
    gamma : float, default=1.0
        Only ``alpha ** power * gamma`` matters, so tune `alpha` alone.
    power : float, default=2
        At least 1, which gives the trace norm and converges slowly.
    shared_mean : bool, default=True
        Penalise the tasks' deviations from their mean, and leave the mean m free. Under a
        non-linear kernel a free mean would interpolate the data, so there it costs alpha |m|².
    tol : float, default=1e-7
        Stop when a round changes the inverse of A by less than this share.
    max_iter : int, default=1000
        The most rounds of the alternation.
    """

    _is_fixed = False

    def __init__(
        self,
        gamma: float = 1.0,
        power: float = 2,
        shared_mean: bool = True,
        *,
        tol: float = 1e-7,
        max_iter: int = 1000,
    ) -> None:
        self.gamma = gamma
        self.power = power
        self.shared_mean = shared_mean
        self.tol = tol
        self.max_iter = max_iter

    def _penalty(self, tasks: Ids) -> Unknown:
        power = check_real("Learned's power", self.power)
        if power < 1:
            raise ValueError(f"Learned's power must be at least 1 to be convex; got {power:g}")
        if not isinstance(self.shared_mean, bool | np.bool_):
            raise TypeError(f"Learned's shared_mean must be a bool; got {self.shared_mean!r}")
        return Unknown(
            n_tasks=len(tasks),
            gamma=check_real("Learned's gamma", self.gamma, low=0, strict=True),
            power=power,
            shared_mean=bool(self.shared_mean),
            tol=check_real("Learned's tol", self.tol, low=0),
            max_iter=check_count("Learned's max_iter", self.max_iter),
        )


@storable("Mixture")
class Mixture(Coupling):
    """A weighted sum of couplings: A = Σ weights[i] A[i].

    `ObjectiveSearch` can learn the weights from preferences.

    Parameters
    ----------
    couplings : list
        Couplings, matrices, or None for the identity; not `Learned`.
    weights : array-like of shape (len(couplings),)
        Non-negative, and not all 0.
    """

    def __init__(self, couplings: Any, weights: Any) -> None:
        self.couplings = couplings
        self.weights = weights

    def _parts(self) -> list[Coupling]:
        if not isinstance(self.couplings, list | tuple) or not self.couplings:
            raise TypeError(f"Mixture's couplings must be a non-empty list; got {self.couplings!r}")
        return [as_coupling(part) for part in self.couplings]

    def _named_tasks(self) -> Ids:
        return reduce(_ids.extended, (part._named_tasks() for part in self._parts()))

    def _penalty(self, tasks: Ids) -> Penalty:
        parts = [part._penalty(tasks) for part in self._parts()]
        fixed = [part for part in parts if isinstance(part, Penalty)]
        if len(fixed) < len(parts):
            raise ValueError("a Mixture sums fixed matrices, so it cannot hold Learned; remove it")
        weights = as_floats("Mixture's weights", self.weights, ndim=1)
        if len(weights) != len(parts):
            raise ValueError(f"Mixture has {len(weights)} weights for {len(parts)} couplings")
        if weights.min() < 0 or not weights.any():
            raise ValueError(f"Mixture's weights must be 0 or more, and not all 0; got {weights}")
        return weighted_sum(fixed, weights)


class _Given(Coupling):
    """A matrix that the user wrote down, or an object whose ``matrix(tasks)`` returns one."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def _named_tasks(self) -> Ids:
        return _read_square("coupling", self.source)[0] if _has_ids(self.source) else _NO_IDS

    def _penalty(self, tasks: Ids) -> Penalty:
        build = getattr(self.source, "matrix", None)
        return read_matrix(
            "coupling", build(tasks.copy()) if callable(build) else self.source, tasks
        )


def as_coupling(coupling: Any) -> Coupling:
    """Read an estimator's `coupling` argument."""
    if coupling is None:
        return Isotropic(0.0)
    if isinstance(coupling, Coupling):
        return coupling
    if isinstance(coupling, str) and coupling == "learned":
        return Learned()
    if isinstance(coupling, str | type) or np.isscalar(coupling):
        raise ValueError(
            'coupling must be None, "learned", a T x T matrix, or an object such as '
            f"Isotropic(0.9); got {coupling!r}"
        )
    return _Given(coupling)


def read_matrix(name: str, value: Any, tasks: Ids) -> Matrix:
    """Return a symmetric positive semi-definite matrix with its rows in the order of `tasks`."""
    A = _aligned_square(name, value, tasks)
    largest = abs(A).max()
    if abs(A - A.T).max() > _ROUNDING * largest:
        raise ValueError(
            f"{name} is not symmetric; pass (A + A.T) / 2, or use Graph for an adjacency"
        )
    A = (A + A.T) / 2
    if (2 * A.diagonal() - np.ravel(abs(A).sum(axis=1)) > _ROUNDING * largest).all():
        return Matrix(A, definite=True)  # a dominant diagonal settles it in O(entries)
    matrix = Matrix(A)
    values = linalg.eigvalsh(matrix.dense())
    if values[0] < -_ROUNDING * largest:
        raise ValueError(
            f"{name} is not positive definite: it has the eigenvalue {values[0]:.3g}. Add to its "
            "diagonal, or use Graph if it holds similarities"
        )
    if values[0] < 0:  # by rounding; the solvers would follow such a direction without end
        return Matrix(matrix.dense() - values[0] * np.eye(len(tasks)))
    return matrix


def _has_ids(value: Any) -> bool:
    """Tell a dict or a pandas object from a plain array."""
    return (isinstance(value, Mapping) and not is_sparse(value)) or hasattr(value, "iloc")


def _distinct_ids(name: str, labels: Any) -> Ids:
    ids = _ids.as_ids(f"the index of {name}", list(labels))
    if len(_ids.encode(ids)[0]) < len(ids):
        raise ValueError(f"{name} names a task twice; give each task one entry")
    return ids


def _read_square(name: str, value: Any) -> tuple[Ids, Any]:
    """Return the ids that a dict or a DataFrame names, and its matrix in their order."""
    if not isinstance(value, Mapping):
        if value.ndim != 2:
            raise ValueError(f"{name} must be a square matrix; got shape {value.shape}")
        ids = _distinct_ids(name, value.index)
        order = _ids.locate(_distinct_ids(name, value.columns), ids)
        if len(ids) != len(value.columns) or (order < 0).any():
            raise ValueError(f"the rows and the columns of {name} must name the same tasks")
        return ids, as_floats(name, value, ndim=2)[:, order]
    position = {task: t for t, task in enumerate(value)}
    rows, columns, weights = [], [], []
    for task, others in value.items():
        if not (_has_ids(others) or isinstance(others, list | tuple | set | np.ndarray)):
            raise TypeError(f"{name}[{task!r}] must be a dict or a list of tasks; got {others!r}")
        for other, weight in (others if _has_ids(others) else dict.fromkeys(others, 1)).items():
            rows.append(position[task])
            columns.append(position.setdefault(other, len(position)))
            weights.append(weight)
    entries = as_floats(name, weights, ndim=1), (rows, columns)
    return _distinct_ids(name, position), sparse.csr_array(entries, shape=(len(position),) * 2)


def _aligned_square(name: str, value: Any, tasks: Ids) -> Any:
    if _has_ids(value):
        ids, matrix = _read_square(name, value)
        order = _positions(name, ids, tasks)
        return matrix[order][:, order]
    matrix = as_csr(name, value) if is_sparse(value) else as_floats(name, value, ndim=2)
    if matrix.shape != (len(tasks), len(tasks)):
        raise _wrong_size(name, f"shape {matrix.shape}", tasks)
    return matrix


def _positions(name: str, ids: Ids, tasks: Ids) -> Any:
    order = _ids.locate(ids, tasks)
    if (order < 0).any():
        raise ValueError(
            f"{name} does not name the task {_ids.show(tasks[order < 0])}; it names "
            f"{_ids.show(ids) or 'none'}. Give every task an entry, or pass a plain array"
        )
    return order


def _wrong_size(name: str, size: str, tasks: Ids) -> ValueError:
    return ValueError(
        f"{name} has {size}, but there are {len(tasks)} tasks; give it that size, or label it with "
        "task ids (a dict or a pandas object) if some tasks may be absent"
    )
