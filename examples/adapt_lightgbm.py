"""Adapt the mix of two losses in LightGBM's continued training.

The training targets have outliers. The loss is squared + robust·log-cosh, and a small clean set
judges. The state is the model as text, which is cheap to copy.
"""

import lightgbm as lgb
import numpy as np
from sklearn.datasets import make_friedman1

import objadapt as oa

X, clean = make_friedman1(2300, random_state=0)
y = clean[:2000] - clean.mean() + 2 * np.random.default_rng(0).standard_t(1.5, 2000)


def train(params, state, steps):
    def objective(scores, data):
        miss, share = scores - y, params["robust"] / (1 + params["robust"])
        gradient = (1 - share) * miss + share * 3 * np.tanh(miss / 3)
        return gradient, np.ones_like(miss)

    settings = {"objective": objective, "num_leaves": params["leaves"], "verbose": -1}
    start = state and lgb.Booster(model_str=state)
    return lgb.train(settings, lgb.Dataset(X[:2000], y), steps, init_model=start).model_to_string()


def error(state):
    return np.abs(
        lgb.Booster(model_str=state).predict(X[2000:]) + clean.mean() - clean[2000:]
    ).mean()


domain = oa.Box({"robust": (0.01, 1000), "leaves": oa.Integer(2, 32)}, log=True)
result = oa.adapt(train, domain, warmup=10, steps=10, budget=300, minimize=error, random_state=0)
print(f"the last weights: {result.params}; error: {error(result.model):.2f}")
print(f"the squared loss alone: {error(train({'robust': 0, 'leaves': 8}, None, 150)):.2f}")
