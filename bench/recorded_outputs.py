"""Record the outputs of a seeded run of every estimator, sampler and command, or compare with them.

    python bench/recorded_outputs.py record FILE
    python bench/recorded_outputs.py compare FILE [-k PART_OF_A_NAME]

Only public names are used, so any release can be recorded. Compare on the machine that recorded.
"""

import argparse
import contextlib
import functools
import io
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np

import objadapt as oa
from objadapt.cli import main as command

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from persistence import variants

RTOL, ATOL = 1e-7, 1e-9  # room for sums that are taken in another order

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 12))
Y = X @ rng.normal(size=(12, 2)) @ rng.normal(size=(2, 5)) + rng.normal(size=(400, 5))
LABELS, HOLES = (Y > 1).astype(int), np.where(rng.random(Y.shape) < 0.3, np.nan, Y)

# The variants of the saved files are tiny. These have rows enough for the defaults to matter.
LARGER = {
    "LIMO": lambda: oa.LIMO(random_state=0).fit(X, LABELS),
    "MarginRanker": lambda: oa.MarginRanker(random_state=0).fit(X, LABELS),
    "AdaptBoost": lambda: (
        oa.AdaptBoost(["squared", "absolute"], n_rounds=20, random_state=0)
        .fit(X, Y[:, 0])
        .adapt([0.1, 1])
    ),
    "ObjectiveSearch": lambda: oa.ObjectiveSearch(
        oa.MarginRanker(), "macro_f1", n_duels=8, random_state=0
    ).fit(X, LABELS),
    "MultiTaskRidgeCV": lambda: oa.MultiTaskRidgeCV().fit(X, HOLES),
    "MultiTaskKernelRidgeCV": lambda: oa.MultiTaskKernelRidgeCV().fit(X[:80], Y[:80]),
    "MultiTaskRegressor": lambda: oa.MultiTaskRegressor(loss="absolute").fit(X, HOLES),
    "MultiTaskClassifier": lambda: oa.MultiTaskClassifier(loss="logistic").fit(X, LABELS),
}
FIT = "fit table.csv --duels 3 --quiet --out m.oa"
USE = ["predict m.oa table.csv", "evaluate m.oa table.csv --json"]
COMMANDS = {
    "demo": ["demo --duels 5"],
    "figure1": ["reproduce figure1 --rounds 20 --seeds 1 --json"],
    "fit-labels": [f"{FIT} --targets on,up --json", *USE],
    "fit-classes": [f"{FIT} --targets pet", *USE],
    "fit-numbers": [f"{FIT} --targets y,z --json", *USE],
    "fit-tasks": [f"{FIT} --targets y --task site", *USE],
    "study": [
        "study new s.db --weight a=0.01:100:log --weight b=0:1 --seed 0",
        "study ask s.db",
        "study tell s.db 1 b",
        "study best s.db",
    ],
}


def variant(name):
    return variants.answers(name, variants.PICKLED[name]())


def larger(name):
    model = LARGER[name]()
    return getattr(model, "decision_function", model.predict)(X[:20]).ravel().tolist()


def duels(name):
    sampler = getattr(oa, name)(oa.PositiveSphere(3), random_state=0)
    arms = []
    for _ in range(25):
        a, b = sampler.ask()
        sampler.tell(a, b, 1 if a @ [3, 1, 2] > b @ [3, 1, 2] else -1)
        arms += [*a, *b]
    return arms


def printed(name):
    """Return the words and numbers that the commands print, but for how long they took."""
    with (
        variants.csv_file() as table,
        contextlib.chdir(table.parent),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        for line in COMMANDS[name]:
            if command(line.split()):
                raise RuntimeError(f"objadapt {line} failed")
    text = re.sub(r'[\d.]+ (m?s|seconds)\b|"seconds": [\d.e-]+', "", output.getvalue())
    words = re.findall(r'[^\s,:"{}\[\]]+', text)
    return [float(word) if re.fullmatch(r"-?\d+\.\d+(e-?\d+)?", word) else word for word in words]


RUNS = {
    f"{run.__name__}/{name}": functools.partial(run, name)
    for run, names in [
        (variant, variants.PICKLED),
        (larger, LARGER),
        (duels, ["DL2M", "LinearThompson", "PreferenceGP", "RandomChallenger"]),
        (printed, COMMANDS),
    ]
    for name in names
}


def difference(now, then):
    """Describe the first output that moved, if one did."""
    for i, (a, b) in enumerate(zip(now, then, strict=False)):
        if a != b and (str in (type(a), type(b)) or not np.isclose(a, b, RTOL, ATOL)):
            return f"output {i} is {a!r}, and was {b!r}, after {then[max(i - 3, 0) : i]}"
    return None if len(now) == len(then) else f"{len(now)} outputs, and there were {len(then)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("file", type=Path)
    parser.add_argument("-k", default="", help="only the runs with this in their name")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        outputs = {name: run() for name, run in RUNS.items() if args.k in name}
    if args.action == "record":
        args.file.write_text(json.dumps(outputs))
        return 0
    recorded = json.loads(args.file.read_text())
    moved = {name: difference(now, recorded.get(name, [])) for name, now in outputs.items()}
    moved = [f"{name}: {how}" for name, how in moved.items() if how]
    print(*moved, f"{len(moved)} of {len(outputs)} runs differ", sep="\n")
    return bool(moved)


if __name__ == "__main__":
    sys.exit(main())
