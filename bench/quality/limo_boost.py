"""Choose Adapt-Boost's step and number of rounds on LIMO, once for all sets, on validation rows.

A setting's merit on a set is its average precision less its ranking loss, at weights (1, 1), less
the same for plain LIMO. One setting must serve every set, so the set with the lowest merit decides.

Run with OBJADAPT_DATA set to a folder of the paper's six sets; without it they are downloaded.
"""

import itertools
import os

import numpy as np

from objadapt import LIMO, metrics
from objadapt._utils.progress import progress_bar
from objadapt.experiments.protocol import SETS, load_set, split_rows
from objadapt.multilabel._data import read_training_data
from objadapt.multilabel._limo_boost import LimoBoost
from objadapt.multilabel._limo_problem import LimoProblem

ROUNDS = (3, 6, 12, 24)
LENGTHS = (1, 2, 4, 8, 16)  # rounds times step
N_SPLITS = 3


def merits(split, seed):
    problem = LimoProblem(read_training_data(LIMO(), split.X_train, split.Y_train, None))
    rng, n_steps, bar = np.random.default_rng(seed), 10 * problem.epoch, progress_bar(0, "", False)

    def validate(model):
        answer = split.Y_val, split.X_val @ problem.in_raw_units(model).T
        return metrics.average_precision(*answer) - metrics.ranking_loss(*answer)

    elements = [problem.train(weights, 0.01, n_steps, rng, bar) for weights in np.eye(2)]
    plain, values = validate(problem.train(np.ones(2), 0.01, n_steps, rng, bar)), []
    for n_rounds, length in itertools.product(ROUNDS, LENGTHS):
        boost = LimoBoost(problem, elements, n_rounds, length / n_rounds)
        values.append(validate(boost.train(np.ones(2), 0.01, n_steps // 2, rng, bar)) - plain)
    return np.reshape(values, (len(ROUNDS), len(LENGTHS)))


if __name__ == "__main__":
    by_set = []
    for name in SETS:
        X, Y = load_set(name, os.environ.get("OBJADAPT_DATA"))
        by_set.append(np.mean([merits(split_rows(X, Y, s), s) for s in range(N_SPLITS)], axis=0))
    print("Merit on the worst set (mean of the sets)\n")
    print("| rounds |", " | ".join(f"rounds × ε = {length}" for length in LENGTHS), "|")
    print("|---" * (len(LENGTHS) + 1) + "|")
    for n_rounds, row in zip(ROUNDS, np.transpose(by_set, (1, 2, 0)), strict=True):
        print(f"| {n_rounds} |", " | ".join(f"{m.min():+.3f} ({m.mean():+.3f})" for m in row), "|")
