"""MarginRanker and its search, on the training rows of the first split."""

import subprocess
import sys
from functools import cache, partial

import pytest
from label_peers import liblinear_grid, precision_on, ridge_path
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import objadapt as oa
from objadapt.experiments.protocol import load_set, split_rows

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
    ranker = oa.MarginRanker(n_jobs=n_jobs)
    searcher = oa.ObjectiveSearch(ranker, "average_precision", random_state=0)
    return searcher.fit(split.X_train, split.Y_train, X_val=split.X_val, y_val=split.Y_val)


@pytest.mark.parametrize(
    ("name", "threads"), [("bibtex", 1), ("bibtex", 2), ("enron", 1), ("emotions", 1)]
)
def test_search(turns, data_dir, name, threads):
    split, job = rows(name, data_dir), f"A whole 20-duel search on {name}"
    peers = {"the ridge path": partial(ridge_path, split)}
    if threads == 1:
        peers["dual liblinear, 5 values of C"] = partial(liblinear_grid, split)

    def ours():
        return search(split, threads).decision_function

    job += ", two threads" * (threads == 2)
    turns(job, ours, peers, rounds=3, threads=threads, note=precision_on(split))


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
