"""MarginRanker and its search, on the training rows of the first split."""

import subprocess
import sys
from functools import cache

import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import objadapt as oa
from objadapt.experiments.logistic import one_vs_rest
from objadapt.experiments.protocol import load_set, split_rows

SEARCH = "A whole 20-duel search on {}, against a grid of 7 liblinear fits"
GRID = 7

PEAK_MEMORY = """
import resource, sys
import objadapt as oa
data = oa.datasets.load(sys.argv[1])
oa.ObjectiveSearch(oa.MarginRanker(), "ranking_loss", random_state=0).fit(data.X, data.Y)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024) / 1e9)
"""


@cache
def rows(name, folder):
    return split_rows(*load_set(name, folder), 0)


def search(split, n_jobs=None):
    """The feature preparation, the duels, the final model and its thresholds."""
    searcher = oa.ObjectiveSearch(oa.MarginRanker(n_jobs=n_jobs), "ranking_loss", random_state=0)
    return searcher.fit(split.X_train, split.Y_train, X_val=split.X_val, y_val=split.Y_val)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
@pytest.mark.parametrize("name", ["bibtex", "enron", "emotions"])
def test_search(race, benchmark, data_dir, name, who):
    split, job = rows(name, data_dir), SEARCH.format(name)
    if who == "objadapt":
        race(job, who, lambda: search(split), rounds=3)
    else:
        benchmark.extra_info["note"] = "7 × one fit at C = 1"
        race(job, who, lambda: one_vs_rest(split.X_train, split.Y_train), rounds=1, per=1 / GRID)


@pytest.mark.parametrize("n_jobs", [2, 1])
def test_search_on_two_threads(race, data_dir, n_jobs):
    split, who = rows("bibtex", data_dir), "objadapt" if n_jobs == 2 else "objadapt, one thread"
    race("The search on bibtex with two threads", who, lambda: search(split, n_jobs), rounds=7)


def test_search_on_delicious(race, benchmark, data_dir):
    # By way of a small process, since a child inherits its parent's peak.
    command = [sys.executable, "-c", "import subprocess, sys; subprocess.check_call(sys.argv[1:])"]
    command += [sys.executable, "-c", PEAK_MEMORY, data_dir / "multilabel" / "delicious.arff"]
    job = "Read delicious (16,105 rows, 983 labels) and search it, in a new process"
    peak = float(race(job, "objadapt", lambda: subprocess.check_output(command), rounds=1))
    benchmark.extra_info["note"] = f"peak memory {peak:.2f} GB"


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
def test_one_fit_against_ridge(race, data_dir, who):
    split = rows("bibtex", data_dir)
    model = oa.MarginRanker() if who == "objadapt" else RidgeClassifier()
    X = split.X_train if who == "objadapt" else split.X_train.toarray()  # Ridge's faster input
    job = "One MarginRanker fit on bibtex, with thresholds, against RidgeClassifier"
    race(job, who, lambda: model.fit(X, split.Y_train), rounds=3)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
def test_two_classes(race, who):
    X, y = make_classification(50_000, random_state=0)
    model = oa.MarginRanker() if who == "objadapt" else LogisticRegression()
    job = "One MarginRanker fit to two classes, 50,000 × 20, against LogisticRegression"
    race(job, who, lambda: model.fit(X, y), rounds=3)
