"""One small object of each public kind, and what it answers.

The files in saved/ were made from these, and their answers from this data: add, but never change.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

import objadapt as oa

SAVED = Path(__file__).parent / "saved"

# No random generator here: NumPy may change its streams.
X = np.sin(np.arange(160.0) ** 2).reshape(40, 4)
Y = X @ np.cos(np.arange(12.0)).reshape(4, 3) + 0.3 * np.cos(np.arange(120.0) ** 2).reshape(40, 3)
LABELS, CLASSES = (Y > 0).astype(int), np.array(["a", "b", "c"])[(Y[:, 0] > [[-0.4], [0.4]]).sum(0)]
TASK = np.arange(40) % 3
HOLES = np.where(np.arange(120).reshape(40, 3) % 7 == 0, np.nan, Y)
COUNTS = sparse.csr_array(np.round(3 * X * (X > 0.5)))
RAW = {"size": X[:, 0], "kind": CLASSES, "gap": HOLES[:, 1], "site": TASK}


def told(sampler):
    for _ in range(6):
        a, b = sampler.ask()
        sampler.tell(a, b, 1 if a[0] > b[0] else -1)
    return sampler


def boosted(losses, y, learner, **options):
    return oa.AdaptBoost(
        losses, weak_learner=learner, n_rounds=3, max_depth=2, random_state=0, **options
    ).fit(X, y)


def studied():
    return oa.tune(
        lambda w: w[0], lambda a, b: a > b, oa.Simplex(2), n_duels=3, random_state=0
    ).tuner


def mixture():
    parts = [oa.Isotropic(0.5), oa.Graph(1 - np.eye(3)), oa.Clusters([0, 0, 1])]
    return oa.Mixture(parts, [1.0, 0.5, 2.0])


L = oa.losses
TAGS = ["|".join(np.compress(row, ["a", "b", "c"])) for row in LABELS]
WORDY = RAW | {
    "text": [f"this row {i} has {tags[:1] or 'none'}" for i, tags in enumerate(TAGS)],
    "when": [f"{13 + i % 15}/0{1 + i % 9}/202{i % 3}" for i in range(len(X))],
}


def pulled_arms():
    arms = oa.kernels.RidgeArms(3, X.shape[1])
    for arm, x, reward in zip(TASK, X, Y[:, 0], strict=True):
        arms.update(arm, x, reward)
    return arms


EXAMPLES = {
    "DL2M": lambda: told(oa.DL2M(oa.ShiftedBall(2), random_state=0)),
    "DL2M-sphere": lambda: told(oa.DL2M(oa.Sphere(3), random_state=0)),
    "LinearThompson": lambda: told(oa.LinearThompson(oa.PositiveSphere(2), random_state=0)),
    "PreferenceGP": lambda: told(
        oa.PreferenceGP(oa.Box({"a": (1, 9), "b": (1, 2)}, ["a"]), random_state=0)
    ),
    "RandomChallenger": lambda: told(oa.RandomChallenger(oa.Simplex(2), random_state=0)),
    "Tuner": studied,
    "LIMO": lambda: oa.LIMO(random_state=0).fit(X, LABELS),
    "LIMO-sparse": lambda: oa.LIMO(threshold="macro_f1", random_state=0).fit(COUNTS, LABELS),
    "MarginRanker": lambda: oa.MarginRanker(random_state=0).fit(COUNTS, LABELS),
    "MarginRanker-rbf": lambda: oa.MarginRanker(kernel="rbf", n_landmarks=8, random_state=0).fit(
        X, CLASSES
    ),
    "AdaptBoost": lambda: boosted(
        [L.Squared(), L.Absolute(), L.Huber(), L.Quantile(0.9)], Y[:, 0], "tree"
    ),
    "AdaptBoost-ridge": lambda: boosted(
        [L.Logistic(), L.LabelwiseMargin(), L.InstancewiseMargin()], LABELS, "ridge"
    ),
    "ObjectiveSearch": lambda: oa.ObjectiveSearch(
        oa.MarginRanker(), "coverage", n_duels=2, random_state=0
    ).fit(X, LABELS),
    "MultiTaskRidge": lambda: oa.MultiTaskRidge(coupling=mixture()).fit(X, HOLES),
    "MultiTaskRidge-stats": lambda: oa.MultiTaskRidge(coupling=oa.Isotropic(0.5)).partial_fit(X, Y),
    "MultiTaskRidgeCV": lambda: oa.MultiTaskRidgeCV([0.1, 1], coupling=oa.Learned(), cv=2).fit(
        X, Y[:, 0], task=TASK
    ),
    "MultiTaskKernelRidge": lambda: oa.MultiTaskKernelRidge(coupling=np.eye(3) + 0.1).fit(
        X[:12], Y[:12]
    ),
    "MultiTaskKernelRidgeCV": lambda: oa.MultiTaskKernelRidgeCV([0.1, 1], cv=2).fit(X[:12], Y[:12]),
    "MultiTaskSpectral": lambda: oa.MultiTaskSpectral(n_iter=5).fit(X, Y),
    "MultiTaskRegressor": lambda: oa.MultiTaskRegressor(loss=L.Huber(0.5)).fit(X, HOLES),
    "MultiTaskClassifier": lambda: oa.MultiTaskClassifier().fit(X, CLASSES),
    "MatrixCompletion": lambda: oa.MatrixCompletion().fit(np.c_[X[:, :1], HOLES]),
    "TaskStats": lambda: oa.TaskStats.from_arrays(X, Y),
    "TableModel": lambda: oa.TableModel(oa.MarginRanker(random_state=0)).fit(RAW, LABELS),
    "TableModel-task": lambda: oa.TableModel(oa.MultiTaskRidge(), task_column="site").fit(
        RAW, Y[:, 2]
    ),
    "MultiTaskBoost": lambda: oa.MultiTaskBoost(
        categorical_features=[0], max_rounds=10, random_state=0
    ).fit(np.c_[TASK, X], Y[:, 0] + TASK, task=TASK % 2),
    "MultiTaskRidgeCV-likelihood": lambda: oa.MultiTaskRidgeCV().fit(X, Y[:, 0], task=TASK),
    "MultiTaskRidgeCV-shared": lambda: oa.MultiTaskRidgeCV().fit(X, Y),
    "MarginRanker-calibrated": lambda: oa.MarginRanker(random_state=0).fit(X, LABELS),
    "RidgeArms": pulled_arms,
    "TableModel-mix": lambda: oa.TableModel(n_duels=1, random_state=0).fit(WORDY, {"tags": TAGS}),
    "TableModel-mix-task": lambda: oa.TableModel(task_column="site", random_state=0).fit(
        RAW, Y[:, :2]
    ),
}


def answers(name, obj):
    """Return numbers that depend on all that matters in `obj`."""
    if name == "Tuner":
        return np.array([arm.weights for arm in [*obj.arms, obj.best()]])
    if isinstance(obj, oa.Sampler):
        return obj.values(
            np.array([obj.start, [2.0, 1.5] if name == "PreferenceGP" else obj.start[::-1]])
        )
    if name == "TaskStats":
        return oa.MultiTaskRidge().fit_stats(obj).coef_
    if name == "MatrixCompletion":
        return obj.transform(np.c_[X[:8, :1], HOLES[:8]])
    if name == "RidgeArms":
        return np.array(obj.scores(X[0]))
    if name == "MultiTaskBoost":
        return obj.predict(np.c_[TASK, X][:6], task=[0, 1, 0, 1, 0, 9])
    if name == "MultiTaskRidgeCV-likelihood":
        return np.array(obj.predict(X[:4], task=[0, 1, 2, 9], return_std=True))
    if name == "MarginRanker-calibrated":
        return np.c_[obj.predict(X), obj.predict_proba(X)]
    rows = {key: column[:4] for key, column in WORDY.items()} if "Table" in name else X[:4]
    task = {"task": [0, 1, 2, 9]} if name == "MultiTaskRidgeCV" else {}
    guess = obj.predict(rows, **task)
    guess = np.searchsorted(["a", "b", "c"], guess) if guess.dtype.kind in "UO" else guess
    return np.c_[guess, obj.decision_function(rows)] if hasattr(obj, "decision_function") else guess
