"""Small multi-task problems, and their objectives solved by brute force."""

from typing import NamedTuple

import numpy as np

import objadapt as oa

KINDS = ["complete", "masked", "rows"]
INTERCEPTS = [True, False, "coupled"]
T = 4
ADJACENCY = np.array([[0, 2, 0, 0], [1, 0, 0.5, 0], [0, 0.5, 0, 3], [0, 0, 0, 0]])
LABELS = np.array([1, 0, 1, 1])
_ROOT = np.random.default_rng(0).normal(size=(T, T))


def graph_matrix(M, gamma):
    """Expand Σ M[t, s] |w_t - w_s|² + gamma Σ |w_t|² term by term."""
    eye = np.eye(len(M))
    pairs = (M[t, s] * np.outer(eye[t] - eye[s], eye[t] - eye[s]) for t, s in np.ndindex(M.shape))
    return sum(pairs) + gamma * eye


_ISOTROPIC = np.eye(T) - 0.8 / T
_CLUSTERS = graph_matrix(1.0 * np.equal.outer(LABELS, LABELS), 0.3)
_GRAPH = graph_matrix(ADJACENCY, 0.5)
# Each coupling, and the matrix that it stands for.
COUPLINGS = {
    "none": (None, np.eye(T)),
    "isotropic": (oa.Isotropic(0.8), _ISOTROPIC),
    "separate": (oa.Separate([1, 4, 0.5, 4]), np.diag([1, 4, 0.5, 4])),
    "graph": (oa.Graph(ADJACENCY, 0.5), _GRAPH),
    "clusters": (oa.Clusters(LABELS, 0.3), _CLUSTERS),
    "matrix": (_ROOT @ _ROOT.T + 0.1 * np.eye(T),) * 2,
    "alike": (
        oa.Mixture([None, oa.Clusters(LABELS, 0.3)], [2, 0.5]),
        2 * np.eye(T) + _CLUSTERS / 2,
    ),
    "mixture": (
        oa.Mixture(
            [oa.Isotropic(0.8), oa.Clusters(LABELS, 0.3), oa.Graph(ADJACENCY, 0.5)], [1, 2, 3]
        ),
        _ISOTROPIC + 2 * _CLUSTERS + 3 * _GRAPH,
    ),
}
SINGULAR = {
    "free mean": (oa.Isotropic(1.0), np.eye(T) - 1 / T),
    "laplacian": (oa.Graph(ADJACENCY, 0.0), graph_matrix(ADJACENCY, 0.0)),
    "free clusters": (oa.Clusters(LABELS, 0.0), _CLUSTERS - 0.3 * np.eye(T)),
}


class Case(NamedTuple):
    X: np.ndarray
    Y: np.ndarray  # n x T, with NaN where not observed
    weight: np.ndarray
    task: np.ndarray | None

    def fit(self, model, X=None):
        y = self.Y if self.task is None else self.Y[np.arange(len(self.Y)), self.task]
        return model.fit(self.X if X is None else X, y, self.weight, task=self.task)

    def omega(self, task_weight=None):
        omega = self.weight[:, None] * ~np.isnan(self.Y)
        return omega / omega.sum(axis=0) if task_weight == "mean" else omega

    def pooled_mean(self):
        return np.nansum(self.omega() * self.Y) / self.omega().sum()

    def rows(self, index):
        return Case(*(None if part is None else part[index] for part in self))


def make_case(kind, n=24, d=3, n_tasks=T, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 0.5
    W = (rng.normal(size=(d, 1)) + 0.5 * rng.normal(size=(d, n_tasks))) / np.sqrt(d)
    Y = X @ W + rng.normal(size=n_tasks) + 2 + 0.5 * rng.normal(size=(n, n_tasks))
    task = rng.permutation(np.arange(n) % n_tasks)
    unseen = task[:, None] != np.arange(n_tasks)
    if kind != "complete":
        Y[unseen if kind == "rows" else unseen & (rng.random(Y.shape) < 0.5)] = np.nan
    return Case(X, Y, rng.uniform(0.5, 2, n), task if kind == "rows" else None)


def design(case, A, intercept, task_weight=None):
    """Write the problem for one vector z: (rows, targets, their ω, the penalty's matrix, offset).

    z is the T x (d + 1) array of coefficients and intercepts, flattened.
    """
    omega, (n, d) = case.omega(task_weight), case.X.shape
    row, task = np.nonzero(omega)
    X = np.column_stack([case.X, np.full(n, float(intercept is not False))])
    D = np.zeros((len(row), len(A), d + 1))
    D[np.arange(len(row)), task] = X[row]
    offset = case.pooled_mean() if intercept == "coupled" else 0.0
    penalised = np.diag([1.0] * d + [float(intercept is not True)])
    return (
        D.reshape(len(row), -1),
        case.Y[row, task] - offset,
        omega[row, task],
        np.kron(A, penalised),
        offset,
    )


def ridge(case, A, alpha, intercept, task_weight=None):
    """Return the coefficients and intercepts that minimise the stated objective."""
    D, y, omega, P, offset = design(case, A, intercept, task_weight)
    z = np.linalg.lstsq(D.T * omega @ D + alpha * P, D.T @ (omega * y), rcond=1e-12)[0]
    z = z.reshape(len(A), -1)
    return z[:, :-1], z[:, -1] + offset


def rbf_features(X, gamma):
    """Return explicit features whose products are the RBF kernel of the rows of X."""
    return np.linalg.cholesky(np.exp(-gamma * np.square(X[:, None] - X).sum(axis=2)))


def all_predictions(model, X):
    """Return every task's predictions at every row."""
    return np.column_stack([model.predict(X, task=np.full(X.shape[0], t)) for t in model.tasks_])


def convex_form(case, W, alpha, coupling, *, centre=True, mean_penalty=0.0, n_steps=1500):
    """Return the learned objective at W, its least value, and the minimiser.

    With A eliminated, the penalty is c Σ s^q over W's singular values. ADMM alternates the exact
    proximal steps of that and of the squared error, and shares nothing with the library's method.
    """
    p, (n_tasks, d), omega = coupling.power, W.shape, case.omega()
    q, c = 2 * p / (p + 1), (p + 1) * (alpha / p) ** (p / (p + 1)) * coupling.gamma ** (1 / (p + 1))
    share, Y = omega / omega.sum(axis=0) * centre, np.nan_to_num(case.Y)
    X, Y = case.X - (share.T @ case.X)[:, None], Y - (share * Y).sum(axis=0)
    G, b = np.einsum("it,tij,tik->tjk", omega, X, X), np.einsum("it,tij,it->tj", omega, X, Y)
    mean_cost = alpha * mean_penalty

    def parts(V):
        mean = V.mean(axis=0) * coupling.shared_mean
        return mean, *np.linalg.svd(V - mean, full_matrices=False)

    def value(V):
        mean, _, s, _ = parts(V)
        error = np.sum(omega * (np.einsum("tij,tj->it", X, V) - Y) ** 2)
        return error + c * np.sum(s**q) + mean_cost * mean @ mean

    rho, V, dual = 2.0, np.zeros(W.shape), np.zeros(W.shape)
    inverse, grid = np.linalg.inv(G + rho * np.eye(d)), np.logspace(-40, 4, 2000)
    for _ in range(n_steps):
        fitted = np.einsum("tjk,tk->tj", inverse, b + rho * (V - dual))
        mean, left, s, right = parts(fitted + dual)
        k = c * q / (2 * rho)
        if p == 1:
            x = np.maximum(s - k, 0)
        else:  # solve x + k x^(q-1) = s: from a table, then by Newton steps
            x = np.interp(s, grid + k * grid ** (q - 1), grid)
            for _ in range(3):
                x = np.maximum(
                    x - (x + k * x ** (q - 1) - s) / (1 + k * (q - 1) * x ** (q - 2)), 1e-40
                )
        V, before = left * x @ right + mean / (1 + mean_cost / (rho * n_tasks)), V
        dual += fitted - V
        if max(np.abs(fitted - V).max(), np.abs(V - before).max()) < 1e-9:
            return value(W), value(V), V
    raise AssertionError("the reference did not converge")
