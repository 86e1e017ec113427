"""`MultiTaskRidgeCV()` beside GPBoost's random intercept: ``python bench/quality/grouped.py``.

It needs OBJADAPT_DATA and gpboost. Both get the same numbers: one-hot columns, medians in the gaps,
and no column that others determine, which GPBoost cannot take. They are timed in turns.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, stats

import objadapt as oa


def independent_columns(X):
    centred = X - X.mean(axis=0)
    _, R, order = linalg.qr(centred / (X.std(axis=0) + 1e-300), mode="economic", pivoting=True)
    return np.sort(order[np.abs(R.diagonal()) > 1e-7 * abs(R[0, 0])])


def ours(X, y, task, X_new, task_new):
    return oa.MultiTaskRidgeCV().fit(X, y, task=task).predict(X_new, task=task_new)


def random_intercept(X, y, task, X_new, task_new):
    import gpboost

    model = gpboost.GPModel(group_data=task, num_parallel_threads=1)
    model.fit(y=y, X=np.column_stack([np.ones(len(X)), X]))
    design = np.column_stack([np.ones(len(X_new)), X_new])
    return model.predict(group_data_pred=task_new, X_pred=design)["mu"]


def split_as_numbers(problem, seed):
    train, test = problem.split(seed)
    frame = pd.get_dummies(problem.X.drop(columns=problem.task), drop_first=True, dtype=float)
    X = frame.fillna(frame.iloc[train].median()).to_numpy(float)
    X = X[:, independent_columns(X[train])]
    X = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    task, y = pd.factorize(problem.X[problem.task])[0], problem.Y.to_numpy(float)[:, 0]
    return X[train], y[train], task[train], X[test], task[test]


def compare(problem, seeds=range(3), rounds=3):
    """Return our error and time, each over the peer's."""
    errors, seconds = np.zeros((2, 2))
    for seed in seeds:
        arguments, times = split_as_numbers(problem, seed), np.zeros((rounds, 2))
        for turn, who in np.ndindex(times.shape):
            began = time.perf_counter()
            predicted = (ours, random_intercept)[who](*arguments)
            times[turn, who] = time.perf_counter() - began
            errors[who] += problem.error(seed, predicted)
        seconds += np.median(times, axis=0)
    return errors[0] / errors[1], seconds[0] / seconds[1]


if __name__ == "__main__":
    from table_problems import problems

    print("| table | error | time |\n|---|---|---|")
    ratios = []
    for problem in problems(Path(os.environ["OBJADAPT_DATA"]) / "tables"):
        if problem.task and problem.Y.shape[1] == 1 and not problem.yes_no:
            ratios.append(compare(problem))
            print("| {} | {:.3f} | {:.2f} |".format(problem.name, *ratios[-1]), flush=True)
    print("| geometric mean | {:.3f} | {:.2f} |".format(*stats.gmean(ratios)))
