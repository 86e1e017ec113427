"""One LIMO fit beside one fit of one-vs-rest logistic regression."""

import pytest
from scipy import sparse

from objadapt import LIMO, metrics
from objadapt.experiments.logistic import one_vs_rest
from objadapt.experiments.protocol import load_set, split_rows


@pytest.mark.parametrize("who", ["objadapt", "liblinear"])
@pytest.mark.parametrize("name", ["bibtex", "emotions"])
def test_fit(race, benchmark, data_dir, name, who):
    split = split_rows(*load_set(name, data_dir), 0)
    X, Y = sparse.csr_matrix(split.X_train), split.Y_train
    job = f"Fit LIMO and its thresholds to the training rows of {name}, or a logistic model a label"
    if who == "objadapt":
        model = race(job, who, lambda: LIMO(random_state=0).fit(X, Y), rounds=9)
        scores = model.decision_function(split.X_test)
    else:
        coef, intercept = race(job, who, lambda: one_vs_rest(X, Y, C=1), rounds=2)
        scores = split.X_test @ coef + intercept
    value = metrics.average_precision(split.Y_test, scores)
    benchmark.extra_info["note"] = f"test average precision {value:.3f}"
