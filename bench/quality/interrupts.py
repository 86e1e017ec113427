"""How long each long job can ignore Ctrl-C: python bench/quality/interrupts.py [JOB...].

A timer signal arrives every 20 ms, and the longest wait for Python to handle one is reported. After
a few seconds the handler raises KeyboardInterrupt, and the time to unwind counts as a wait too.
"""

import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import objadapt as oa
from objadapt.losses import Absolute, InstancewiseMargin, Squared

SECONDS = 5
rng = np.random.default_rng(0)
X = rng.normal(size=(200_000, 50))
Y = X[:, :20] + rng.normal(size=(200_000, 20))
GAPS = np.where(rng.random(Y.shape) < 0.5, np.nan, Y)
TASK = rng.integers(5_000, size=len(X))
WORDS = sparse.csr_array(1.0 * (rng.random((20_000, 1_000)) < 0.03))
LABELS = rng.random((20_000, 1_000)) < 0.02
FOLDER = tempfile.TemporaryDirectory()


def loading(name, header):
    path = Path(FOLDER.name, name)
    path.write_text(header + (",".join(["0.12345"] * 49) + ",1\n") * 400_000)
    return lambda: oa.datasets.load(path, -1)


def many_answers():
    sampler = oa.PreferenceGP(oa.Simplex(5))
    for a, b in sampler.domain.sample(rng, 2_000).reshape(-1, 2, 5):
        sampler.tell(a, b, 1 if a[0] > b[0] else -1)
    return sampler.ask


def fitting(model, *data, **options):
    return lambda: lambda: model.fit(*data, **options)


ARFF = "@relation r\n" + "".join(f"@attribute a{j} numeric\n" for j in range(50)) + "@data\n"
JOBS = {
    "arff": lambda: loading("big.arff", ARFF),
    "csv": lambda: loading("big.csv", ",".join(f"a{j}" for j in range(50)) + "\n"),
    "PreferenceGP": many_answers,
    "LIMO": fitting(oa.LIMO(n_epochs=1000), WORDS, LABELS),
    "MarginRanker": fitting(oa.MarginRanker(tol=1e-9, n_jobs=2), WORDS, LABELS),
    "ObjectiveSearch": fitting(oa.ObjectiveSearch(oa.MarginRanker(), "macro_f1"), WORDS, LABELS),
    "AdaptBoost": fitting(oa.AdaptBoost([Squared(), Absolute()], n_rounds=999), X, Y),
    "AdaptBoost-margin": fitting(oa.AdaptBoost([InstancewiseMargin()]), X, Y > 1),
    "MultiTaskRidgeCV": fitting(oa.MultiTaskRidgeCV(), X, Y[:, 0], task=TASK),
    "MultiTaskKernelRidge": fitting(
        oa.MultiTaskKernelRidge(1e-3, coupling="learned"), X[:2_000], GAPS[:2_000]
    ),
    "MultiTaskRegressor": fitting(
        oa.MultiTaskRegressor(loss="absolute"), X[:50_000], GAPS[:50_000]
    ),
    "MultiTaskClassifier": fitting(oa.MultiTaskClassifier(loss="logistic"), WORDS, LABELS),
    "MatrixCompletion": fitting(oa.MatrixCompletion(), WORDS.multiply(rng.normal(size=1_000))),
}


def longest_wait(job):
    ticks = [time.perf_counter()]

    def tick(*_):
        ticks.append(time.perf_counter())
        if ticks[-1] - ticks[0] > SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        job()
        ending = "finished"
    except KeyboardInterrupt:
        ending = "interrupted"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*ticks, time.perf_counter()]).max(), ending


if __name__ == "__main__":
    print("| job | longest wait | |\n|---|--:|---|")
    for name in sys.argv[1:] or JOBS:
        print("| {} | {:.2f} s | {} |".format(name, *longest_wait(JOBS[name]())), flush=True)
