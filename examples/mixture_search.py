"""Learn how tasks are related from A/B answers alone.

Sixty shops might be alike by region or by format. A `Mixture` holds both guesses and a plain ridge
penalty, and `ObjectiveSearch` weighs them by asking which of two models is better.
"""

import numpy as np

import objadapt as oa

rng = np.random.default_rng(0)
region, shop_format = np.arange(60) % 6, np.arange(60) // 10
truth = rng.normal(size=(6, 8))[region] + 0.1 * rng.normal(size=(60, 8))  # only the region matters
shop = rng.integers(60, size=1400)
X = rng.normal(size=(1400, 8))
y = np.sum(X * truth[shop], axis=1) + rng.normal(size=1400)
train, test = np.s_[:600, 600:]


def fewer_bad_misses(y_val, a, b):
    """Stand in for a person, who looks at the worst tenth of each model's errors."""
    return np.quantile(abs(a - y_val), 0.9) < np.quantile(abs(b - y_val), 0.9)


# Dicts are aligned by shop, so it does not matter if the held-out rows take all of a shop's data.
guesses = [oa.Clusters(dict(enumerate(labels)), gamma=0) for labels in (region, shop_format)]
model = oa.MultiTaskRidge(
    coupling=oa.Mixture([None, *guesses], [1.0, 1.0, 1.0]), fit_intercept=False
)
search = oa.ObjectiveSearch(model, fewer_bad_misses, n_duels=25, random_state=0)

for name, estimator in [("equal weights", model), ("searched", search)]:
    estimator.fit(X[train], y[train], task=shop[train])
    errors = estimator.predict(X[test], task=shop[test]) - y[test]
    print(f"{name:14} RMSE = {np.sqrt(np.mean(errors**2)):.2f}")
print("Weights of ridge, region and format:", search.best_weights_.round(3))
