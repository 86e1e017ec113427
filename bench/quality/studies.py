"""Whether a study's claims are true, on problems with a known truth.

python bench/quality/studies.py [--first SEED] [TABLE...]
"""

import argparse
from functools import partial

import numpy as np
from landscapes import KINDS, Landscape

import objadapt as oa

JUDGES = {"numbers": {"minimize": float}, "answers": {"prefer": lambda a, b: a < b}}


def ranges(first):
    """How often `summary().ranges` holds a weight's optimum, after 30 runs."""
    for name, judge in JUDGES.items():
        held = []
        for seed in range(first, first + 200):
            problem = Landscape(KINDS[seed // 2 % len(KINDS)], seed)
            run = partial(problem.run, rng=np.random.default_rng([seed, 2]))
            options = {"n_runs": 30, "start": problem.start, "random_state": seed}
            summary = oa.tune(run, domain=problem.domain, **judge, **options).tuner.summary()
            low, high = np.transpose([*summary.ranges.values()])
            held.append(
                np.mean((low <= problem.optimum * 1.001) & (problem.optimum <= high * 1.001))
            )
        print(f"{name}: the ranges hold the optimum {np.mean(held):.0%} of the time")


def no_effect(first):
    """How often a study of pure luck claims to have beaten its start."""
    for name, judge in JUDGES.items():
        claims = []
        for seed in range(first, first + 200):
            rng, domain = np.random.default_rng([seed, 2]), oa.Box([(0, 1)] * (2 + seed % 5))
            options = {"n_runs": 30, "random_state": seed}
            result = oa.tune(lambda w, rng=rng: rng.normal(), domain=domain, **judge, **options)
            claims.append(result.tuner.summary().probability_better_than_start > 0.9)
        print(f"{name}: {np.mean(claims):.1%} of studies give more than 0.9")


class Mixed:
    """A rate, a depth and a kind of layer, each of which moves the others' best values."""

    domain = oa.Box(
        {"rate": (1e-5, 1), "depth": oa.Integer(1, 12), "kind": oa.Choice(list("abcd"))}, ["rate"]
    )

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([seed, 3])
        self.cost = dict(zip("abcd", rng.permutation([0, *rng.uniform(0.1, 0.8, 3)]), strict=True))
        self.rate = dict(zip("abcd", rng.uniform(-4, -1) + rng.normal(0, 0.4, 4), strict=True))
        self.depth = rng.integers(2, 12)

    def regret(self, params):
        deeper = np.log(params["depth"] / self.depth)
        off = np.log10(params["rate"]) - self.rate[params["kind"]] + 0.5 * deeper
        return np.log1p(off**2) / 2 + 0.4 * deeper**2 + self.cost[params["kind"]]

    def run(self, params):
        return self.regret(params) + 0.03 * self.rng.normal()


def mixed(first):
    """The median regret after 35 runs with a log float, an integer and a choice."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def ours(problem, seed):
        options = {"minimize": float, "n_runs": 35, "named": True, "random_state": seed}
        return oa.tune(problem.run, domain=problem.domain, **options).params

    def in_optuna(problem, seed, sampler):
        def objective(trial):
            trial.suggest_float("rate", 1e-5, 1, log=True)
            trial.suggest_int("depth", 1, 12)
            trial.suggest_categorical("kind", list("abcd"))
            return problem.run(trial.params)

        study = optuna.create_study(sampler=sampler(seed=seed))
        study.optimize(objective, n_trials=35)
        return study.best_params

    for name, search in {
        "tune": ours,
        "OptunaSampler": partial(in_optuna, sampler=oa.integrations.OptunaSampler),
        "TPE": partial(in_optuna, sampler=optuna.samplers.TPESampler),
    }.items():
        found = [Mixed(s).regret(search(Mixed(s), s)) for s in range(first, first + 60)]
        print(f"{name}: median {np.median(found):.4f}, mean {np.mean(found):.4f}")


class Tasks:
    """Three errors that pull 2 to 4 weights towards different places. Two have limits."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([seed, 4])
        k = 2 + seed % 3
        self.domain = oa.Box([(1e-2, 1e2)] * k, log=True)
        self._best, self._steep = (
            rng.uniform(0.1, 0.9, (3, 1, k)),
            rng.lognormal(0.7, 0.5, (3, 1, k)),
        )
        errors = self._errors(units := rng.random((20_000, k)))
        anchor = errors[
            1:, np.argsort(errors[1:].max(axis=0))[1000]
        ]  # so that some weights keep both
        self.ends = anchor * 1.05
        for size in np.geomspace(0.1, 0.002, 12):
            best = units[np.where((self.ends >= errors[1:].T).all(1), errors[0], np.inf).argmin()]
            units = np.vstack([best, best + size * rng.normal(size=(500, k))]).clip(0, 1)
            errors = self._errors(units)
        self.lowest = errors[0, (self.ends >= errors[1:].T).all(1)].min()

    def _errors(self, units):
        return 0.2 * (1 + (self._steep * (units - self._best) ** 2).sum(axis=2))

    def truth(self, weights):
        return self._errors(self.domain.to_unit(weights)[None])[:, 0]

    def run(self, weights):
        return dict(zip("abc", self.truth(weights) * self.rng.lognormal(0, 0.02, 3), strict=True))


def limits(first):
    """With 2% of luck and 30 runs: how often two limits hold, and what is lost of the objective."""
    kept, strictly, excess = [], [], []
    for seed in range(first, first + 200):
        problem = Tasks(seed)
        ends = {name: (None, end) for name, end in zip("bc", problem.ends, strict=True)}
        options = {"measure": dict, "minimize": "a", "limits": ends, "random_state": seed}
        truth = problem.truth(oa.tune(problem.run, domain=problem.domain, **options).weights)
        kept.append((truth[1:] <= 1.02 * problem.ends).all())
        strictly.append((truth[1:] <= problem.ends).all())
        excess.append(max(truth[0] / problem.lowest - 1, 0))
    print(f"kept to within 2%: {np.mean(kept):.1%}; strictly: {np.mean(strictly):.1%}")
    print(f"the objective is {np.mean(excess):.1%} above its best allowed value")


def main(tables):
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser()
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(by_name))
    options = parser.parse_args()
    for name in options.tables or by_name:
        print(f"{name}: {by_name[name].__doc__}")
        by_name[name](options.first)


if __name__ == "__main__":
    main([ranges, no_effect, mixed, limits])
