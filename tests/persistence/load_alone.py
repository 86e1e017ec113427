"""Load each saved file in a process that has not imported objadapt, and check its answers.

It needs no extras. The processes are forked, so that the dependencies are imported only once.
"""

import json
import multiprocessing
import sys
import warnings
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np

FILES = sorted(
    path for path in Path(__file__).parent.glob("saved/**/*") if path.suffix in (".oa", ".joblib")
)
# The default sampler's values and best arm may improve with a release; its duels may not change.
BELIEFS = {"PreferenceGP": slice(None), "Tuner-gp": slice(-5, -3)}


def load(path):
    return (import_module("objadapt").load if path.suffix == ".oa" else joblib.load)(path)


def check_answers(path, obj):
    expected = np.array(json.loads(path.with_name("expected.json").read_text())[path.stem], object)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        found = import_module("persistence.variants").answers(path.stem, obj)
    beliefs = range(len(found))[BELIEFS.get(path.stem, slice(0))]
    for i, (now, then) in enumerate(zip(found, expected.ravel(), strict=True)):
        same = now == then if isinstance(then, str) else np.isclose(now, then, 1e-4, 1e-5)
        same = same or (i in beliefs and np.isfinite(now))
        assert same, f"{path} answers {now!r}, and it was {then!r}"


def _check(path):
    assert "objadapt" not in sys.modules
    try:
        check_answers(path, load(path))
    except Exception as error:
        error.add_note(f"in {path}")
        raise


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    for name in ("linear_model", "model_selection", "pipeline"):
        import_module(f"sklearn.{name}")
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        pool.map(_check, FILES, chunksize=1)
    print(f"{len(FILES)} saved files load alone")
