"""Predict exam scores in 139 schools: one model each, one for all, or coupled.

Reads multitask/school.csv (Goldstein, 1991) from the folder in OBJADAPT_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import objadapt as oa

if "OBJADAPT_DATA" not in os.environ:
    print("Set OBJADAPT_DATA to the folder that holds multitask/school.csv.")
    sys.exit()
table = np.loadtxt(
    Path(os.environ["OBJADAPT_DATA"], "multitask/school.csv"), delimiter=",", skiprows=1
)
X, y = np.delete(table, 1, axis=1), table[:, 1]  # column 0 of X is the school
X_train, X_test, y_train, y_test = train_test_split(
    X, y, train_size=0.2, stratify=X[:, 0], random_state=0
)


def scaled(model, school):
    """Standardise the features, and pass the school through or drop it."""
    return make_pipeline(
        ColumnTransformer([("school", school, [0])], remainder=StandardScaler()), model
    )


models = {
    "a ridge for each school": scaled(
        oa.MultiTaskRidgeCV(coupling=None, task_column=0), "passthrough"
    ),
    "one pooled ridge": scaled(RidgeCV(np.logspace(-2, 4, 13)), "drop"),
    "coupled": scaled(oa.MultiTaskRidgeCV(task_column=0), "passthrough"),
}
for name, model in models.items():
    print(f"{name:24} R² = {model.fit(X_train, y_train).score(X_test, y_test):.3f}")
chosen = models["coupled"][-1]
print(f"Cross-validation chose: {chosen.best_label_}, alpha = {chosen.alpha_:.3g}")
