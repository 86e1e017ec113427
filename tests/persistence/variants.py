"""The examples, and every variant that keeps other state, as users pickle them.

Only public names are used, so that any release can write them. Add, but never change.
Objects of other libraries are few and simple, because their pickles age with those libraries.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
from persistence import examples, user_code
from persistence.examples import CLASSES, COUNTS, HOLES, LABELS, RAW, TASK, X, Y, boosted, told
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import objadapt as oa
from objadapt.cli import main

L = oa.losses
y = Y[:, 0]
SITES = np.array(["north", "south", "west"])[TASK]
TABLE = RAW | {"y": y, "z": Y[:, 2], "on": LABELS[:, 0], "up": LABELS[:, 1], "pet": CLASSES[::-1]}
TWO = ["squared", "absolute"]


@contextlib.contextmanager
def csv_file():
    with tempfile.TemporaryDirectory() as folder:
        rows = [",".join(map(str, row)) for row in [TABLE, *zip(*TABLE.values(), strict=True)]]
        path = Path(folder, "table.csv")
        path.write_text("\n".join(rows).replace("nan", "") + "\n")
        yield path


def from_command(targets, *options):
    ignored = [name for name in TABLE if name not in [*RAW, *targets.split(",")]]
    with csv_file() as path, contextlib.redirect_stdout(io.StringIO()):
        out = str(path.with_suffix(".oa"))
        shared = ["--duels", "2", "--quiet", "--out", out, "--ignore", *ignored]
        assert main(["fit", str(path), "--targets", targets, *options, *shared]) == 0
        return oa.load(out)


def dataset():
    with csv_file() as path:
        return oa.datasets.load(path, ["y", "z"])


def frame(values, names):
    import pandas as pd

    return pd.DataFrame(values, columns=list(names))


def tuner(domain, sampler):
    study = oa.Tuner(domain, sampler=sampler, random_state=0)
    for answer in ("a", "b", "tie", "b"):
        study.tell(study.ask(), answer, rater="Ann")
    study.undo()
    study.ask()
    return study


def searched(estimator, prefer, target, **options):
    return oa.ObjectiveSearch(estimator, prefer, n_duels=2, random_state=0, **options).fit(
        X, target
    )


def booster(losses=TWO, **options):
    return oa.AdaptBoost(
        losses, n_rounds=3, max_depth=2, min_samples_leaf=5, random_state=0, **options
    )


def ranker(**options):
    return oa.MarginRanker(random_state=0, **options)


def residual_fitter(learner, rows=X):
    return oa.ResidualFitter(rows, learner, max_depth=2, min_samples_leaf=5, random_state=0)


VARIANTS = {
    "Box": lambda: oa.Box({"a": (1, 9), "b": (1, 2)}, ["a"]),
    "Sphere": lambda: oa.Sphere(3),
    "ShiftedBall": lambda: oa.ShiftedBall(2, 0.5),
    "DL2M-theory": lambda: told(oa.DL2M(oa.Sphere(2), horizon=50, start=[0, 1], random_state=0)),
    "Tuner-gp": lambda: tuner(oa.Box({"a": (1, 9), "b": (1, 2)}, ["a"]), "gp"),
    "Tuner-dl2m": lambda: tuner(oa.PositiveSphere(2), "dl2m"),
    "Tuner-own": lambda: tuner(oa.Sphere(2), oa.DL2M(oa.Sphere(2), c=0.2)),
    "TuneResult": lambda: oa.tune(
        lambda w: w[0], lambda a, b: a > b, oa.Simplex(2), n_duels=3, random_state=0
    ),
    "Duel": lambda: tuner(oa.Simplex(2), "random").ask(),
    "Dataset": dataset,
    "LIMO-classes": lambda: oa.LIMO(random_state=0).fit(X, CLASSES),
    "MarginRanker-dense": lambda: ranker(threshold="instance_f1").fit(X, LABELS),
    "MarginRanker-binary": lambda: ranker().fit(X, 2 * LABELS[:, 0] - 1),
    "MarginRanker-frame": lambda: ranker().fit(frame(X, "abcd"), frame(LABELS, "pqr")),
    "MarginRanker-rbf-sparse": lambda: ranker(kernel="rbf", n_landmarks=8).fit(COUNTS, LABELS),
    "AdaptBoost-tree": lambda: booster().fit(X, Y),
    "AdaptBoost-sparse": lambda: booster().fit(COUNTS, y),
    "AdaptBoost-sgd": lambda: boosted(TWO, y, "sgd"),
    "AdaptBoost-regressor": lambda: boosted(TWO, y, Ridge()),
    "AdaptBoost-step": lambda: booster(step=0.1).fit(X, y),
    "AdaptBoost-stopped": lambda: booster(early_stopping=True).fit(X, y),
    "AdaptBoost-adapted": lambda: booster().fit(X, y).adapt([0.2, 1.0], 2),
    "AdaptBoost-elements": lambda: booster().fit(X, y, elements=[user_code.Mean()] * 2),
    "AdaptBoost-own": lambda: booster([user_code.LogCosh(2), user_code.Spread()]).fit(X, y),
    "ResidualFitter-tree": lambda: residual_fitter("tree"),
    "ResidualFitter-sparse": lambda: residual_fitter("tree", COUNTS),
    "ResidualFitter-ridge": lambda: residual_fitter("ridge"),
    "ResidualFitter-sgd": lambda: residual_fitter("sgd"),
    "ResidualFitter-regressor": lambda: residual_fitter(Ridge()),
    "WeakHypothesis": lambda: residual_fitter("tree").fit(y),
    "ObjectiveSearch-own": lambda: searched(
        booster([user_code.LogCosh(), "squared"]), user_code.smaller_worst_error, y
    ),
    "ObjectiveSearch-scorer": lambda: searched(ranker(), make_scorer(oa.metrics.macro_f1), LABELS),
    "ObjectiveSearch-cv": lambda: searched(oa.LIMO(), "micro_f1", LABELS, cv=2, sampler="dl2m"),
    "ObjectiveSearch-tasks": lambda: searched(
        oa.MultiTaskRidge(coupling=examples.mixture()), "r2", Y
    ),
    "ObjectiveSearch-pipeline": lambda: searched(
        make_pipeline(StandardScaler(), ranker()), "ranking_loss", LABELS
    ),
    "Pipeline": lambda: make_pipeline(StandardScaler(), ranker()).fit(X, LABELS),
    "Pipeline-completion": lambda: make_pipeline(oa.MatrixCompletion(), oa.MultiTaskRidge()).fit(
        np.c_[X[:, :1], HOLES], Y
    ),
    "MultiTaskRidge-graph": lambda: oa.MultiTaskRidge(coupling=oa.Graph(1 - np.eye(3))).fit(X, Y),
    "MultiTaskRidge-clusters": lambda: oa.MultiTaskRidge(coupling=oa.Clusters([0, 0, 1])).fit(X, Y),
    "MultiTaskRidge-learned": lambda: oa.MultiTaskRidge(coupling=oa.Learned()).fit(X, HOLES),
    "MultiTaskRidge-errors": lambda: oa.MultiTaskRidge(error_coupling=np.eye(3) + 0.2).fit(X, Y),
    "MultiTaskRidge-sparse": lambda: oa.MultiTaskRidge().fit(COUNTS, HOLES),
    "MultiTaskRidge-frame": lambda: oa.MultiTaskRidge().fit(frame(X, "abcd"), frame(Y, "pqr")),
    "MultiTaskRidge-long": lambda: oa.MultiTaskRidge().fit(X, y, task=SITES),
    "MultiTaskRidge-long-stats": lambda: oa.MultiTaskRidge().partial_fit(X, y, task=SITES),
    "MultiTaskRidge-column": lambda: oa.MultiTaskRidge(task_column=3).fit(np.c_[X[:, :3], TASK], y),
    "MultiTaskRidgeCV-auto": lambda: oa.MultiTaskRidgeCV().fit(X, Y),
    "MultiTaskKernelRidge-long": lambda: oa.MultiTaskKernelRidge(fit_intercept=True).fit(
        X[:12], y[:12], task=SITES[:12]
    ),
    "MultiTaskKernelRidge-own": lambda: oa.MultiTaskKernelRidge(
        kernel=user_code.quadratic_kernel
    ).fit(X[:12], HOLES[:12]),
    "MultiTaskKernelRidge-poly": lambda: oa.MultiTaskKernelRidge(
        kernel="poly", kernel_params={"degree": 2}
    ).fit(X[:12], Y[:12]),
    "MultiTaskSpectral-rbf": lambda: oa.MultiTaskSpectral(n_iter=5, kernel="rbf").fit(
        X[:12], Y[:12]
    ),
    "MultiTaskRegressor-rbf": lambda: oa.MultiTaskRegressor(loss=L.Quantile(0.7), kernel="rbf").fit(
        X[:12], Y[:12]
    ),
    "MultiTaskRegressor-own": lambda: oa.MultiTaskRegressor(loss=user_code.LogCosh()).fit(X, Y),
    "MultiTaskClassifier-logistic": lambda: oa.MultiTaskClassifier(loss="logistic").fit(X, LABELS),
    "MultiTaskClassifier-rbf": lambda: oa.MultiTaskClassifier(loss="logistic", kernel="rbf").fit(
        X[:12], LABELS[:12, 0]
    ),
    "MultiTaskClassifier-long": lambda: oa.MultiTaskClassifier().fit(X, LABELS[:, 0], task=SITES),
    "MatrixCompletion-rank": lambda: oa.MatrixCompletion(rank=2).fit(np.c_[X[:, :1], HOLES]),
    "MatrixCompletion-isotropic": lambda: oa.MatrixCompletion(coupling=oa.Isotropic(0.5)).fit(
        np.c_[X[:, :1], HOLES]
    ),
    "TaskStats-long": lambda: oa.TaskStats.from_arrays(X, y, task=SITES),
    "TableModel-labels": lambda: from_command("on,up"),
    "TableModel-limo": lambda: from_command("on,up", "--model", "limo"),
    "TableModel-classes": lambda: from_command("pet"),
    "TableModel-numbers": lambda: from_command("y,z"),
    "TableModel-long": lambda: from_command("y", "--task", "site"),
}
# The command makes the TableModels here: 0.1.0 had no public name for that class.
PICKLED = {name: build for name, build in examples.EXAMPLES.items() if "Table" not in name}
PICKLED |= VARIANTS


def answers(name, obj):
    """Return what `obj` says, as a flat list of numbers and texts."""
    return [item for part in _answers(name, obj) for item in np.ravel(part).tolist()]


def _answers(name, obj):
    if name in examples.EXAMPLES:
        return [examples.answers(name, obj)]
    match name.split("-")[0]:
        case "Box" | "Sphere" | "ShiftedBall":
            return [obj.names, [obj.contains(x) for x in 2 * X[:, : len(obj.names)]], repr(obj)]
        case "DL2M":
            return [obj.values(X[:4, :2] / np.hypot(*X[:4, :2].T)[:, None])]
        case "Tuner":
            return [examples.answers("Tuner", obj), [row["answer"] for row in obj.history]]
        case "TuneResult":
            return [obj.weights, obj.model, list(obj.params), obj.tuner.best().weights]
        case "Duel":
            return [obj.id, obj.a.weights, obj.b.weights, list(obj.b.params)]
        case "Dataset":
            return [np.nan_to_num(obj.X[:4]), obj.Y[:4], obj.feature_names, obj.categories["kind"]]
        case "ResidualFitter":
            return [] if "sgd" in name else [obj.fit(y).predict(X[:4])]  # SGD draws numbers
        case "TaskStats" | "MatrixCompletion" as kind:
            return [examples.answers(kind, obj)]
    rows = {key: column[:4] for key, column in RAW.items()} if "Table" in name else X[:4]
    rows = np.c_[X[:4, :3], TASK[:4]] if "column" in name else rows
    task = {"task": SITES[:4]} if "long" in name and "Table" not in name else {}
    methods = ("predict", "decision_function", "predict_proba")
    parts = [getattr(obj, method)(rows, **task) for method in methods if hasattr(obj, method)]
    return [*parts, obj.best_weights_] if "Search" in name else parts
