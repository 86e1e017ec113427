"""The tables of docs/multilabel.md: MarginRanker beside the paper and tuned logistic regression.

    OBJADAPT_DATA=folder python bench/quality/multilabel.py [TABLE ...] [--cache FOLDER]

The logistic peer takes most of the time, so --cache keeps each split's results. Empty that folder
after a change to the code.
"""

import argparse
import json
import os
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.special import expit

import objadapt as oa
from objadapt.experiments.logistic import grid_scores, tuned_logistic
from objadapt.experiments.methods import METHODS, N_DUELS
from objadapt.experiments.protocol import SETS, TABLE_MEASURES, load_set, split_rows
from objadapt.experiments.table1 import PAPER_METHODS, paper_figures
from objadapt.metrics.by_name import MEASURES

F1 = ("micro_f1", "macro_f1")
RIVALS = ("ranking_loss", "macro_auc")


def on_test(model, split, names):
    answer = model.predict if MEASURES[names[0]].needs_labels else model.decision_function
    return {name: MEASURES[name].function(split.Y_test, answer(split.X_test)) for name in names}


def searched(prefer, names, split, seed, kernel=None):
    ranker = oa.MarginRanker(kernel=kernel, threshold=None)
    search = oa.ObjectiveSearch(ranker, prefer, n_duels=N_DUELS, random_state=seed)
    search.fit(split.X_train, split.Y_train, X_val=split.X_val, y_val=split.Y_val)
    return on_test(search, split, names)


def untuned(threshold, names, split, seed):
    ranker = oa.MarginRanker(threshold=threshold, random_state=seed)
    return on_test(ranker.fit(split.X_train, split.Y_train), split, names)


def for_each(run, names, split, seed, **options):
    return {name: run(name, [name], split, seed, **options)[name] for name in names}


def briers(split, seed):
    """Logistic regression chooses its setting by the validation rows' Brier score."""

    def brier(probabilities, Y=split.Y_test):
        return np.mean(np.square(probabilities - Y))

    grid = ((brier(expit(v), split.Y_val), brier(expit(t))) for v, t in grid_scores(split))
    ranker = oa.MarginRanker(random_state=seed).fit(split.X_train, split.Y_train)
    return {"logistic": min(grid)[1], "untuned": brier(ranker.predict_proba(split.X_test))}


RUNS = {
    "brier": briers,
    "default": METHODS["default"],
    "logistic": lambda split, seed: tuned_logistic(split, TABLE_MEASURES + F1),
    "untuned": partial(untuned, None, (*TABLE_MEASURES, "macro_auc")),
    "rbf": partial(for_each, searched, TABLE_MEASURES, kernel="rbf"),
    "f1-searched": partial(for_each, searched, F1),
    "f1-untuned": partial(for_each, untuned, F1),
    **{f"prefer-{name}": partial(searched, name, RIVALS) for name in RIVALS},
}


@cache
def means(run, name, n_splits, folder):
    X, Y = load_set(name, os.environ["OBJADAPT_DATA"])
    results = []
    for seed in range(n_splits):
        path = folder and folder / f"{run}-{name}-{seed}.json"
        if path and path.exists():
            results.append(json.loads(path.read_text()))
            continue
        results.append(RUNS[run](split_rows(X, Y, seed), seed))
        if path:
            path.write_text(json.dumps(results[-1]))
    return {measure: np.mean([each[measure] for each in results]) for measure in results[0]}


def cell(values, names, digits=3):
    return " / ".join(f"{values[n]:.{2 if n == 'coverage' else digits}f}" for n in names)


def header(*titles):
    return [titles, ["---"] * len(titles)]


def ranking(mean, sets):
    yield from header("set", "paper's best", "logistic", "untuned", "searched", "beats the paper")
    paper = paper_figures()
    for name in sets:
        best, ours, wins = {}, mean("default", name), 0
        for measure in TABLE_MEASURES:
            sign = 1 if MEASURES[measure].greater_is_better else -1
            best[measure] = sign * max(sign * paper[name, m, measure][0] for m in PAPER_METHODS)
            wins += sign * ours[measure] > sign * best[measure]
        columns = best, mean("logistic", name), mean("untuned", name), ours
        yield name, *(cell(values, TABLE_MEASURES) for values in columns), f"{wins} of 4"


def preferences(mean, sets):
    yield from header("set", "model", *RIVALS)
    for name in [name for name in sets if name in ("medical", "bibtex")]:
        for run in "untuned", *(f"prefer-{measure}" for measure in RIVALS):
            values = mean(run, name)
            yield name, run.replace("-", "s "), *(cell(values, [each], 4) for each in RIVALS)


def labels(mean, sets):
    yield from header("set", "logistic", "untuned", "searched")
    for name in sets:
        runs = "logistic", "f1-untuned", "f1-searched"
        yield name, *(cell(mean(run, name), F1) for run in runs)


def probabilities(mean, sets):
    yield from header("set", "logistic", "untuned")
    for name in [name for name in sets if name in ("emotions", "enron", "medical")]:
        yield name, *(f"{value:.5f}" for value in mean("brier", name).values())


def kernel(mean, sets):
    yield from header("set", "linear", "rbf")
    for name in [name for name in sets if name in ("emotions", "cal500", "medical")]:
        yield name, *(cell(mean(run, name), TABLE_MEASURES) for run in ("default", "rbf"))


def main():
    tables = {
        table.__name__: table for table in (ranking, preferences, labels, probabilities, kernel)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--cache", type=Path)
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    mean = partial(means, n_splits=args.splits, folder=args.cache)
    for title in args.tables or tables:
        print(f"\n## {title}\n")
        for row in tables[title](mean, args.sets):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
