"""The samplers' regret against simulated judges: python bench/quality/samplers.py [TABLE...]."""

import sys

import judges
import numpy as np

import objadapt as oa
from objadapt.experiments import figure1

# BoTorch 0.18: PairwiseGP refitted at each step, EUBO against the incumbent with 3 restarts and
# 512 raw samples; medians over seeds 0 to 9.
BOTORCH = {
    (judges.linear, 2): (0.0027, 0.00087),
    (judges.linear, 5): (0.015, 0.0097),
    (judges.linear, 10): (0.069, 0.035),
    (judges.quadratic, 2): (0.021, 0.0060),
    (judges.quadratic, 5): (0.25, 0.089),
    (judges.quadratic, 10): (1.1, 0.41),
}
OTHERS = [
    (judges.noisy, 4),
    (judges.exact, 3),
    (judges.careless, 4),
    (judges.ties, 4),
    (judges.corner_start, 4),
    (judges.valley, 3),
    (judges.rotated, 5),
    (judges.edge, 5),
    (judges.two_matter, 8),
    (judges.log_peak, 4),
    (judges.cone, 4),
    (judges.bumpy, 2),
]


def regrets(judge, sampler, seed, n_open):
    tuner = oa.Tuner(judge.domain, sampler=sampler, start=judge.start, random_state=seed)
    for answer in range(1, 41):
        while len(tuner.open_duels) < n_open:
            tuner.ask(new=True)
        duel = tuner.ask()
        tuner.tell(duel, {1: "a", -1: "b", 0: "tie"}[judge(duel.a.weights, duel.b.weights)])
        if answer in (20, 40):
            yield judge.regret(tuner.best().weights)


def medians(problems, sampler, seeds, n_open=1):
    runs = [[list(regrets(kind(k, s), sampler, s, n_open)) for s in seeds] for kind, k in problems]
    return np.median(runs, axis=1)


def show(problems, columns, baseline):
    """Print one row a judge, then each column's geometric mean over the baseline's."""
    print("| judge, K |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for row, (kind, k) in enumerate(problems):
        cells = (" / ".join(f"{x:.2g}" for x in column[row]) for column in columns.values())
        print(f"| {kind.__name__.replace('_', ' ')}, {k} |", " | ".join(cells), "|")
    ratios = [column / columns[baseline] for column in columns.values()]
    means = (f"{np.exp(np.log(ratio).mean()):.2f}" for ratio in ratios)
    print(f"| geometric mean, over {baseline} |", " | ".join(means), "|")
    print(f"| worst cell, over {baseline} |", " | ".join(f"{r.max():.2f}" for r in ratios), "|\n")


def beside_botorch():
    columns = {
        "BoTorch": np.array(list(BOTORCH.values())),
        "PreferenceGP": medians(BOTORCH, "gp", range(10)),
        "PreferenceGP, seeds 10–49": medians(BOTORCH, "gp", range(10, 50)),
        "LinearThompson": medians(BOTORCH, "linear", range(10)),
        "DL2M": medians(BOTORCH, "dl2m", range(10)),
        "RandomChallenger": medians(BOTORCH, "random", range(10)),
    }
    show(BOTORCH, columns, "BoTorch")


def other_judges():
    samplers = {"PreferenceGP": "gp", "LinearThompson": "linear", "RandomChallenger": "random"}
    columns = {name: medians(OTHERS, sampler, range(20)) for name, sampler in samplers.items()}
    show(OTHERS, columns, "RandomChallenger")


def four_open():
    one, four = (medians(BOTORCH, "gp", range(10), n_open)[:, 1:] for n_open in (1, 4))
    show(BOTORCH, {"one open": one, "four open": four}, "one open")


def many_answers():
    def runs(kind, k, n_rounds, n_seeds, **options):
        def make(seed):
            return kind(oa.Sphere(k), random_state=seed, **options)

        return np.array([figure1.simulate(make, n_rounds, seed) for seed in range(n_seeds)])

    print("| sampler | K = 10: regret summed over 200 rounds | K = 100: regret at round 2,000 |")
    print("|---|--:|--:|")
    dl2m = {f"DL2M, c = {c}": (oa.DL2M, {"c": c}) for c in (0.2, 0.1, 0.05, 0.01)}
    for name, (kind, options) in {"LinearThompson": (oa.LinearThompson, {}), **dl2m}.items():
        total = np.median(runs(kind, 10, 200, 40, **options).sum(axis=1))
        final = np.median(figure1.final_regret(runs(kind, 100, 2000, 10, **options)))
        print(f"| {name} | {total:.1f} | {final:.3f} |")


if __name__ == "__main__":
    tables = {t.__name__: t for t in (beside_botorch, other_judges, four_open, many_answers)}
    for name in sys.argv[1:] or tables:
        tables[name]()
