"""Learn what each of 180 people wants in a computer, from 8 ratings a person and 13 features.

Reads multitask/lenk.csv (Lenk et al., 1996) from the folder in OBJADAPT_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np

import objadapt as oa

if "OBJADAPT_DATA" not in os.environ:
    print("Set OBJADAPT_DATA to the folder that holds multitask/lenk.csv.")
    sys.exit()
table = np.loadtxt(
    Path(os.environ["OBJADAPT_DATA"], "multitask/lenk.csv"), delimiter=",", skiprows=1
)
person, rating, X = table[:, 0].astype(int), table[:, 2], table[:, 3:]
rng = np.random.default_rng(0)
train = np.zeros(len(person), bool)
for who in np.unique(person):
    train[rng.choice(np.flatnonzero(person == who), 8, replace=False)] = True

for name, coupling in [
    ("independent", None),
    ("isotropic", oa.Isotropic(0.99)),
    ("learned", "learned"),
]:
    model = oa.MultiTaskRidgeCV(coupling=coupling, fit_intercept=True)
    model.fit(X[train], rating[train], task=person[train])
    errors = model.predict(X[~train], task=person[~train]) - rating[~train]
    print(f"{name:12} RMSE = {np.sqrt(np.mean(errors**2)):.2f}")

print("People differ most on features", np.argsort(-model.coef_.std(axis=0))[:3] + 1)
print("Closest in taste to person 0:", model.tasks_[np.argsort(-model.task_similarity()[0])[1:4]])
