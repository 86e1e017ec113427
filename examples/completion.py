"""Complete a sparse table of ratings, for known users and for new ones."""

import numpy as np
from scipy import sparse

import objadapt as oa

rng = np.random.default_rng(0)
n_users, n_items = 400, 40
tastes = rng.normal(size=(n_users, 3)) @ rng.normal(size=(3, n_items))
truth = 5 + rng.normal(size=(n_users, 1)) + rng.normal(size=n_items) + tastes
rated = rng.random(truth.shape) < 0.4
values = truth[rated] + 0.3 * rng.normal(size=rated.sum())
ratings = sparse.csr_array((values, rated.nonzero()), shape=truth.shape)  # unstored means unrated

models = {
    "biases alone": oa.MatrixCompletion(coupling=None),
    "learned coupling": oa.MatrixCompletion(),
    "trace norm": oa.MatrixCompletion(coupling=oa.Learned(power=1, tol=1e-3)),
}
for name, model in models.items():
    squares = (model.fit(ratings[:300]).transform(ratings) - truth) ** 2
    known, new = (np.sqrt(squares[rows][~rated[rows]].mean()) for rows in np.s_[:300, 300:])
    print(f"{name:17} RMSE: {known:.2f} for known users, {new:.2f} for new ones")
