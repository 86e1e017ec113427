"""Every public estimator and sampler comes back as it was, from today's files and from old ones."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from persistence.examples import EXAMPLES, SAVED, X, Y, answers
from persistence.load_alone import check_answers
from sklearn.base import BaseEstimator, clone

import objadapt as oa

SAMPLERS = ("DL2M", "LinearThompson", "PreferenceGP", "RandomChallenger")


def test_every_public_estimator_and_sampler_has_an_example():
    public = {name: getattr(oa, name) for name in oa.__all__}
    classes = {name: cls for name, cls in public.items() if inspect.isclass(cls)}
    wanted = {name for name, cls in classes.items() if hasattr(cls, "fit") or hasattr(cls, "ask")}
    assert wanted - set(EXAMPLES) == {
        "Sampler",
        "ResidualFitter",
    }  # a base class, and prepared data


@pytest.mark.parametrize("name", EXAMPLES)
def test_round_trip(name, tmp_path):
    original = EXAMPLES[name]()
    oa.save(original, tmp_path / "a")
    loaded = oa.load(tmp_path / "a")
    assert type(loaded) is type(original)
    assert_array_equal(answers(name, loaded), answers(name, original), strict=True)
    if isinstance(original, oa.Sampler):
        for _ in range(3):
            duels = [sampler.ask() for sampler in (original, loaded)]
            assert_array_equal(*duels)
            original.tell(*duels[0], -1)
            loaded.tell(*duels[1], -1)
    elif isinstance(original, BaseEstimator):
        oa.save(clone(original), tmp_path / "unfitted")
        assert repr(oa.load(tmp_path / "unfitted")) == repr(loaded) == repr(original)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.oa")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_file_of_each_release_still_gives_its_answers(path):
    check_answers(path, oa.load(path))


def test_each_example_has_a_saved_file():
    assert set(EXAMPLES) <= {path.stem for path in SAVED.glob("*/*.oa")}


def test_a_new_process_finds_each_class_and_samplers_need_no_scikit_learn():
    script = """
import sys, objadapt as oa
for path in sys.argv[1:]:
    print(type(oa.load(path)).__name__, "sklearn" in sys.modules)
"""
    paths = sorted(SAVED.glob("*/*.oa"), key=lambda path: path.stem.split("-")[0] not in SAMPLERS)
    output = subprocess.check_output([sys.executable, "-c", script, *paths], text=True)
    for path, line in zip(paths, output.splitlines(), strict=True):
        name = path.stem.split("-")[0]
        assert line == f"{name} {name not in SAMPLERS}"


def test_frames_and_labelled_couplings(tmp_path):
    pd = pytest.importorskip("pandas")
    sites = ["north", "south", "west"]
    frame = pd.DataFrame(X, columns=list("abcd")).assign(site=np.resize(sites, len(X)))
    graph = oa.Graph(pd.DataFrame(1 - np.eye(3), sites, sites))
    clusters = oa.Clusters(pd.Series(["x", "x", "y"], sites, dtype="category"))
    model = oa.MultiTaskRidge(coupling=oa.Mixture([graph, clusters], [1, 1]), task_column="site")
    oa.save(model.fit(frame, Y[:, 0]), tmp_path / "m")
    loaded = oa.load(tmp_path / "m")
    assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert_array_equal(clone(loaded).fit(frame, Y[:, 0]).coef_, model.coef_)
