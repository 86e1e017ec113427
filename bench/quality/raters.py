"""Raters who guess or lean, and long logs.

python bench/quality/raters.py [--first SEED] [TABLE...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import kendalltau
from studies import main

import objadapt as oa

BOX = oa.Box(dict.fromkeys("wxyz", (0, 1)))
MIXED = np.array([[1, 0], [1, 0], [1, 0], [0, 0], [0.5, 2]])  # each rater's slope and lean
GOOD = np.array([[1, 0]] * 5)


def worth(seed):
    """Return the value of weights in logits, with an sd of about 1.5 over the box."""
    best = np.random.default_rng([seed, 5]).uniform(0.2, 0.8, 4)
    return lambda weights: -6 * ((weights - best) ** 2).sum(axis=-1)


def simulated_log(seed, raters, n_runs=40, n_answers=400):
    """Return the runs' weights and values, and rows of left, right, rater and whether left won."""
    rng = np.random.default_rng([seed, 6])
    weights = BOX.sample(rng, n_runs)
    values = worth(seed)(weights) + rng.choice([0, 0.3, 1]) * rng.normal(size=n_runs)
    a, who = rng.integers(n_runs, size=n_answers), rng.integers(len(raters), size=n_answers)
    b = (a + rng.integers(1, n_runs, size=n_answers)) % n_runs
    won = rng.random(n_answers) < expit(raters[who, 0] * (values[a] - values[b]) + raters[who, 1])
    return weights, values, np.column_stack([a, b, who, won])


def told(weights, log):
    tuner = oa.Tuner(BOX, random_state=0)
    arms = [tuner.add(each) for each in weights]
    for a, b, who, won in log:
        tuner.tell(tuner.ask(pair=(arms[a], arms[b])), "ba"[won], rater=str(who))
    return tuner


def bradley_terry(n_runs, log):
    """Return the most probable values, with a slope and a lean for each rater."""
    (a, b, who, won), n = log.T, log[:, 2].max() + 1

    def cost(x):
        values, slopes, leans = np.split(x, [n_runs, n_runs + n])
        sign, gap = 2 * won - 1, values[a] - values[b]
        z = sign * (slopes[who] * gap + leans[who])
        pull = -sign * expit(-z)
        by_value = np.bincount(a, pull * slopes[who], n_runs) - np.bincount(
            b, pull * slopes[who], n_runs
        )
        gradient = np.concatenate([by_value, np.bincount(who, pull * gap), np.bincount(who, pull)])
        off = (x - centre) / spread
        return off @ off / 2 - log_expit(z).sum(), gradient + off / spread

    centre, spread = np.repeat([[0, 1, 0], [1.5, 0.5, 1]], [n_runs, n, n], axis=1)
    return minimize(cost, centre, jac=True, method="L-BFGS-B").x[:n_runs]


def logs(first):
    """40 runs and 400 answers by five raters, of whom one guesses and one mostly takes the left."""
    ours, theirs, found, held = [], [], [], []
    for seed in range(first, first + 100):
        weights, truth, log = simulated_log(seed, MIXED)
        tuner = told(weights, log)
        rows = sorted(tuner.ranking(), key=lambda row: row["arm"])
        value, sd = np.array([(row["value"], row["sd"]) for row in rows]).T
        ours.append(kendalltau(value, truth).statistic)
        theirs.append(kendalltau(bradley_terry(len(truth), log), truth).statistic)
        raters = {row["rater"]: row for row in tuner.raters()}
        leaner = max(raters, key=lambda who: abs(raters[who]["lean"]))
        guesser = min(raters.keys() - {leaner}, key=lambda who: raters[who]["reliability"])
        found.append((guesser, leaner) == ("3", "4"))
        i, j = np.triu_indices(len(truth), 1)
        miss = (value - truth)[i] - (value - truth)[j]
        held.append(np.mean(np.abs(miss) <= 1.2816 * np.hypot(sd[i], sd[j])))
    print(f"Kendall's tau: {np.mean(ours):.3f}; Bradley-Terry's: {np.mean(theirs):.3f}")
    print(f"both found: {np.mean(found):.0%}; 80% intervals that hold: {np.mean(held):.0%}")


def live_regret(seed, raters, option):
    rng, value = np.random.default_rng([seed, 7]), worth(seed)
    tuner = oa.Tuner(BOX, raters=option, answers_per_run=3, random_state=seed)
    for _ in range(60):
        duel, who, left = tuner.ask(), rng.integers(len(raters)), rng.choice([1, -1])
        gap = 3 * (value(duel.a.weights) - value(duel.b.weights))
        won = rng.random() < expit(raters[who, 0] * gap + left * raters[who, 1])
        tuner.tell(duel, "ba"[int(won)], str(who), left="a" if left > 0 else "b")
    return -value(tuner.best().weights)


def live(first):
    """The mean regret after 60 answers, three a run, with the raters learned or equal."""
    for name, raters in {"five good": GOOD, "three good": MIXED, "one good": GOOD[:1]}.items():
        seeds = range(first, first + 300)
        learn, equal = (
            np.mean([live_regret(s, raters, x) for s in seeds]) for x in ("learn", "equal")
        )
        print(f"{name}: learn {learn:.3f}, equal {equal:.3f}, ratio {learn / equal:.2f}")


def leaning(first):
    """The mean regret after 30 duels, with a judge that leans 1.5 logits."""

    def regret(seed, lean, both_orders):
        rng, value = np.random.default_rng([seed, 8]), worth(seed)

        def prefer(a, b):
            return rng.random() < expit(3 * (a - b) + lean)

        return -oa.tune(value, prefer, BOX, both_orders=both_orders, random_state=seed).model

    for lean in (1.5, -1.5, 0):
        once, both = (
            np.mean([regret(s, lean, x) for s in range(first, first + 200)]) for x in (0, 1)
        )
        print(f"lean {lean}: once {once:.3f}, both orders {both:.3f}, ratio {both / once:.2f}")


def long_log(first):
    """500 runs and 10,000 answers, through the command line, beside choix."""
    import choix

    weights, truth, log = simulated_log(first, MIXED, 500, 10_000)
    with tempfile.TemporaryDirectory() as folder:
        runs = [f"r{i}," + ",".join(map(str, row)) for i, row in enumerate(weights)]
        answers = [f"r{a},r{b},r{a if won else b},p{who}" for a, b, who, won in log]
        Path(folder, "runs.csv").write_text("\n".join(["name,w,x,y,z", *runs]))
        Path(folder, "answers.csv").write_text("\n".join(["a,b,winner,rater", *answers]))
        ranges = " ".join(f"{name}=0:1" for name in BOX.names)
        for words in (f"new s --weight {ranges}", "import s runs.csv answers.csv", "ranking s"):
            began, command = time.perf_counter(), [sys.executable, "-m", "objadapt", "study"]
            subprocess.run(command + words.split(), cwd=folder, check=True, capture_output=True)
            print(f"{words.split()[0]}: {time.perf_counter() - began:.2f} s")
        rows = sorted(oa.Tuner.open(Path(folder, "s")).ranking(), key=lambda row: row["arm"])
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")
    print(f"Kendall's tau: {kendalltau([row['value'] for row in rows], truth).statistic:.3f}")
    pairs, began = [(a, b) if won else (b, a) for a, b, _, won in log], time.perf_counter()
    tau = kendalltau(choix.ilsr_pairwise(500, pairs, alpha=0.01), truth).statistic
    print(f"choix: {time.perf_counter() - began:.2f} s, tau {tau:.3f}")
    print(f"with slopes and leans: tau {kendalltau(bradley_terry(500, log), truth).statistic:.3f}")


if __name__ == "__main__":
    main([logs, live, leaning, long_log])
