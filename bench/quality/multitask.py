"""Test errors on School and Lenk: ``OBJADAPT_DATA=... python bench/quality/multitask.py [splits]``.

For each seed, every task's rows are permuted and the first share is trained on. School's features
are standardised on the training rows. All settings are chosen on the training rows.
"""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.preprocessing import StandardScaler

import objadapt as oa

STRENGTHS = [oa.Isotropic(1 - 10.0**-k) for k in range(1, 5)]
MODELS = {
    "a ridge for each task": oa.MultiTaskRidgeCV(coupling=None),
    "one pooled ridge": RidgeCV(np.logspace(-2, 4, 13)),
    "isotropic": oa.MultiTaskRidgeCV(coupling=STRENGTHS),
    "learned, as in the lecture": oa.MultiTaskRidgeCV(coupling=oa.Learned(shared_mean=False)),
    "learned, with a shared mean": oa.MultiTaskRidgeCV(coupling="learned"),
    "`MultiTaskRidgeCV()`": oa.MultiTaskRidgeCV(),
}
# Title: file, column of the target, share trained on, whether to standardise, measure.
PROTOCOLS = {
    "School, 75%: R²": ("school.csv", 1, 0.75, True, r2_score),
    "School, 20%: R²": ("school.csv", 1, 0.2, True, r2_score),
    "Lenk, 40%: RMSE": ("lenk.csv", 2, 0.4, False, root_mean_squared_error),
}


def training_rows(task, share, seed):
    rng, train = np.random.default_rng(seed), np.zeros(len(task), bool)
    for t in np.unique(task):
        rows = rng.permutation(np.flatnonzero(task == t))
        train[rows[: round(share * len(rows))]] = True
    return train


def mean_test_score(model, protocol, folder, n_splits=10):
    file, target, share, standardise, measure = protocol
    table = np.loadtxt(Path(folder) / "multitask" / file, delimiter=",", skiprows=1)
    task, y, raw = table[:, 0].astype(int), table[:, target], table[:, target + 1 :]
    scores = []
    for seed in range(n_splits):
        train = training_rows(task, share, seed)
        X = StandardScaler().fit(raw[train]).transform(raw) if standardise else raw
        if isinstance(model, RidgeCV):
            predicted = model.fit(X[train], y[train]).predict(X[~train])
        else:
            model.fit(X[train], y[train], task=task[train])
            predicted = model.predict(X[~train], task=task[~train])
        scores.append(measure(y[~train], predicted))
    return np.mean(scores)


if __name__ == "__main__":
    folder, n_splits = os.environ["OBJADAPT_DATA"], int(sys.argv[1]) if sys.argv[1:] else 10
    print("| model |", " | ".join(PROTOCOLS), "|\n|---|---|---|---|")
    for name, model in MODELS.items():
        scores = (mean_test_score(model, each, folder, n_splits) for each in PROTOCOLS.values())
        print(f"| {name} |", " | ".join(f"{score:.4f}" for score in scores), "|", flush=True)
