"""What the search and the study store cost beyond the training itself."""

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import RandomizedSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline

import objadapt as oa

CONTENDERS = ["objadapt", "RandomizedSearchCV"]


def searcher(who, estimator, name):
    """Each fits 21 settings on three quarters of the rows, and then the best one on all."""
    if who == "objadapt":
        domain = oa.Box({name: (1e-2, 1e3)}, log=True)
        return oa.ObjectiveSearch(estimator, "r2", domain=domain, random_state=0)
    split = ShuffleSplit(1, test_size=0.25, random_state=0)
    ranges = {name: loguniform(1e-2, 1e3)}
    return RandomizedSearchCV(estimator, ranges, n_iter=21, cv=split, random_state=0)


@pytest.mark.parametrize("who", CONTENDERS)
def test_text_pipeline(race, who, tmp_path_factory):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, (2000, 60)) % 5000
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    y = rng.normal(size=5000)[words].sum(axis=1)

    def job():
        # The peer caches the vectoriser's fit, as a competent user would have it do.
        memory = None if who == "objadapt" else str(tmp_path_factory.mktemp("cache"))
        pipeline = make_pipeline(TfidfVectorizer(), Ridge(), memory=memory)
        return searcher(who, pipeline, "ridge__alpha").fit(texts, y)

    title = "Search the last step of a text pipeline, 21 settings, 2,000 texts"
    assert race(title, who, job, rounds=3).best_score_ > 0


@pytest.mark.parametrize("who", CONTENDERS)
def test_tiny_model(race, who):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 10))
    y = X[:, 0] + rng.normal(size=200)
    search = searcher(who, Ridge(), "alpha")
    title = "Search a ridge on 200 rows, 21 settings (the searcher's own cost)"
    assert race(title, who, lambda: search.fit(X, y), rounds=5).best_score_ > 0


def test_study_on_disk(race, tmp_path):
    tuner = oa.Tuner(oa.Simplex(5), sampler="dl2m", path=tmp_path / "study.db", random_state=0)
    title = "Tuner ask + tell with DL2M, each flushed to disk"
    race(title, "objadapt", lambda: tuner.tell(tuner.ask(), "a"), rounds=100)
    assert len(tuner.history) > 0
