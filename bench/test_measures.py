"""The measures beside scikit-learn's."""

from functools import cache, partial

import numpy as np
import pytest
from sklearn import metrics as peer

from objadapt import metrics

WHO = ["objadapt", "scikit-learn"]


@cache
def problem(n_rows, n_labels, density):
    rng = np.random.default_rng(0)
    Y = (rng.random((n_rows, n_labels)) < density).astype(np.int64)
    return Y, rng.normal(size=Y.shape) + Y, rng.random(n_rows)


def enter(race, job, who, ours, theirs):
    """Time one contender, and check that the two agree."""
    if who == "objadapt":
        race(job, who, ours)
    else:
        assert race(job, who, theirs, rounds=3) == pytest.approx(ours())


@pytest.mark.parametrize("who", WHO)
@pytest.mark.parametrize(
    "name", ["label_ranking_loss", "label_ranking_average_precision_score", "coverage_error"]
)
@pytest.mark.parametrize(
    ("size", "text"),
    [
        ((1479, 159, 0.015), "1,479 × 159 with ties and weights (bibtex's test rows)"),
        ((500, 1000, 0.5), "500 × 1,000 with ties and weights, half of them positive"),
    ],
)
def test_drop_in(race, who, name, size, text):
    Y, scores, weights = problem(*size)
    calls = (
        partial(getattr(module, name), Y, scores.round(2), sample_weight=weights)
        for module in (metrics, peer)
    )
    enter(race, f"{name}, {text}", who, *calls)


@pytest.mark.parametrize("who", WHO)
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_auc(race, who, average):
    Y, scores, _ = problem(3000, 1000, 0.02)
    ours = partial(getattr(metrics, f"{average}_auc"), Y, scores)
    theirs = partial(peer.roc_auc_score, Y, scores, average=average)
    enter(race, f"{average}_auc, 3,000 × 1,000", who, ours, theirs)


@pytest.mark.parametrize("who", WHO)
def test_f1(race, who):
    Y, scores, _ = problem(3000, 1000, 0.02)
    labels = (scores > 2).astype(np.int64)
    ours, theirs = (
        partial(metrics.macro_f1, Y, labels),
        partial(peer.f1_score, Y, labels, average="macro"),
    )
    enter(race, "macro_f1, 3,000 × 1,000", who, ours, theirs)


def test_three_together(turns):
    Y, scores, _ = problem(1479, 159, 0.015)

    def script(module):
        f1 = module.f1_score(Y, scores > 2, average="macro")
        return module.roc_auc_score(Y, scores), f1, module.ndcg_score(Y, scores, k=5)

    job = "roc_auc_score, macro f1_score and ndcg_score at 5, 1,479 × 159"
    results = turns(job, partial(script, metrics), {WHO[1]: partial(script, peer)}, rounds=9)
    assert results[WHO[0]] == pytest.approx(results[WHO[1]])
