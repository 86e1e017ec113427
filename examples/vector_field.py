"""Estimate a 2-D vector field whose second component is measured on half of the plane only.

The flow runs mostly along one diagonal, so the components are related. A coupling that says so
carries the first component's measurements over to the second.
"""

import numpy as np

import objadapt as oa


def field(points):
    x, y = points.T
    along, across = np.sin(2 * x) * np.cos(y) + y / 2, 0.15 * np.cos(x + y)
    return np.column_stack([along + across, -along + across])


rng = np.random.default_rng(0)
points = rng.uniform(-2, 2, (200, 2))
measured = field(points) + 0.1 * rng.normal(size=(200, 2))
measured[points[:, 0] > 0, 1] = np.nan
unmeasured = rng.uniform([0, -2], [2, 2], (500, 2))

opposed = np.linalg.inv([[1, -0.9], [-0.9, 1]])  # A is the inverse of the components' covariance
couplings = {"independent": None, "given": opposed, "learned": oa.Learned(shared_mean=False)}
for name, coupling in couplings.items():
    model = oa.MultiTaskKernelRidge(0.1, coupling=coupling, gamma=0.5).fit(points, measured)
    errors = (model.predict(unmeasured) - field(unmeasured))[:, 1]
    print(
        f"{name:12} RMSE where the second component is missing: {np.sqrt(np.mean(errors**2)):.3f}"
    )
