"""Stock a shop: train once, try several trade-offs between waste and shortage, then search."""

import numpy as np

import objadapt as oa

rng = np.random.default_rng(0)
X = rng.random((3000, 5))
demand = 20 + 30 * X[:, 0] * X[:, 1] + (1 + 8 * X[:, 2]) * rng.normal(size=len(X))
train, test = slice(2000), slice(2000, None)

losses = [oa.losses.Absolute(), oa.losses.Quantile(0.95)]
model = oa.AdaptBoost(losses, n_rounds=50, max_depth=3).fit(X[train], demand[train])

print("weights      days short   mean waste")
for weights in [(1, 0), (1, 1), (1, 5), (0, 1)]:
    surplus = model.adapt(weights).predict(X[test]) - demand[test]  # five rounds each
    print(f"{weights!s:12} {np.mean(surplus < 0):10.0%} {surplus.clip(min=0).mean():12.1f}")


def cost(demand, stock):
    """A unit left over costs 1, and a day on which the shelf runs empty costs 30."""
    return np.mean((stock - demand).clip(min=0) + 30 * (stock < demand))


search = oa.ObjectiveSearch(
    model, lambda y, a, b: cost(y, a) < cost(y, b), n_duels=12, random_state=0
).fit(X[train], demand[train])
before, after = (cost(demand[test], each.predict(X[test])) for each in (model, search))
print(f"cost a day: {before:.1f} at (1, 1), {after:.1f} at {search.best_weights_.round(2)}")
