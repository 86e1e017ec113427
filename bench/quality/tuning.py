"""Regret on stand-ins for real trainings, over random search's.

python bench/quality/tuning.py [--seeds FIRST LAST] [--tables FOLDER] [--only TUNER...]

A study trains each arm once, and a cell is the mean regret of its best arm after 20 / 40 runs.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from trainings import TABLES, TrainingProblem

import objadapt as oa

COUNTS = (20, 40)


def by_answers(domain, start, run, seed, answers_per_run):
    """Yield the best weights after each of COUNTS runs."""
    tuner = oa.Tuner(domain, start=start, answers_per_run=answers_per_run, random_state=seed)
    errors, best = {}, None
    while True:
        duel = tuner.ask()
        if duel.a not in errors and len(errors) in COUNTS:
            yield best.weights
            if len(errors) == COUNTS[-1]:
                return
        for arm in (duel.b, duel.a):
            if arm not in errors:
                errors[arm] = run(arm.weights)
        tuner.tell(duel, "a" if errors[duel.a] < errors[duel.b] else "b")
        best = tuner.best()


def by_numbers(domain, start, run, seed):
    tuner = oa.Tuner(domain, start=start, direction="minimize", random_state=seed)
    for count in range(1, COUNTS[-1] + 1):
        arm = tuner.suggest()
        tuner.report(arm, run(arm.weights))
        if count in COUNTS:
            yield tuner.best().weights


def by_optuna(domain, start, run, seed, sampler):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges = list(zip(domain.names, domain.low, domain.high, strict=True))
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.enqueue_trial(domain.params(start))

    def objective(trial):
        return np.log(run(np.array([trial.suggest_float(*each, log=True) for each in ranges])))

    for count in COUNTS:
        study.optimize(objective, n_trials=count - len(study.get_trials(states=[1])))
        yield np.array([study.best_params[name] for name in domain.names])


TUNERS = {
    "one": partial(by_answers, answers_per_run=1),
    "three": partial(by_answers, answers_per_run=3),
    "numbers": by_numbers,
    "TPE": partial(by_optuna, sampler="TPESampler"),
    "GP": partial(by_optuna, sampler="GPSampler"),
}


def regrets(problem, tuner, seed):
    run = partial(problem.run, rng=np.random.default_rng([seed, 2]))
    domain = oa.Box(problem.bounds, log=True)
    return [problem.regret(best) for best in tuner(domain, problem.start(seed), run, seed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 39))
    parser.add_argument("--tables", type=Path, default=TABLES)
    parser.add_argument("--only", nargs="+", choices=TUNERS, default=list(TUNERS))
    options = parser.parse_args()
    names = list(json.loads((options.tables / "problems.json").read_text()))
    problems = [TrainingProblem(name, options.tables) for name in names]
    seeds = range(options.seeds[0], options.seeds[1] + 1)
    print("| tuner |", " | ".join(names), "| score |\n|---|" + "--:|" * (len(names) + 1))
    for name in options.only:
        cells = np.mean([[regrets(p, TUNERS[name], s) for s in seeds] for p in problems], axis=1)
        score = np.exp(np.log(cells / [p.random for p in problems]).mean())
        row = " | ".join(f"{early:.3f} / {late:.3f}" for early, late in cells)
        print(f"| {name} | {row} | {score:.3f} |", flush=True)


if __name__ == "__main__":
    main()
