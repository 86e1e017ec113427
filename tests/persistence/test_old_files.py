"""What earlier releases saved or pickled loads, answers the same, and goes on working."""

import pickle
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from contract import snapshots
from numpy.testing import assert_allclose
from persistence import release, state_keys
from persistence.examples import SAVED, X, Y
from persistence.load_alone import FILES, check_answers, load
from persistence.variants import PICKLED, SITES, y

import objadapt as oa
from objadapt._utils import moved, state
from objadapt._utils.saved_names import HOMES

pytestmark = pytest.mark.skipif(np.__version__ < "2", reason="the pickles are of NumPy 2")


def each_file(*patterns):
    paths = [path for path in FILES if any(map(path.match, patterns))]
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@each_file("variants/*")
def test_it_gives_its_answers(path):
    check_answers(path, load(path))


@each_file("AdaptBoost-tree.*", "AdaptBoost-adapted.*", "AdaptBoost-own.*", "AdaptBoost-sgd.*")
def test_a_booster_adapts(path):
    model = load(path).adapt([1.0, 0.1], 2, X=X, y=Y if "tree" in path.name else y)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@each_file("*-stats.*")
def test_partial_fit_goes_on(path):
    model = load(path)
    target, task = (y, {"task": SITES}) if "long" in path.name else (Y, {})
    fresh = oa.MultiTaskRidge(coupling=model.coupling).partial_fit(X, target, **task)
    assert_allclose(*(m.partial_fit(X**2, target, **task).coef_ for m in (model, fresh)))


@each_file("DL2M*", "LinearThompson.*", "PreferenceGP.*", "RandomChallenger.*")
def test_a_sampler_goes_on(path):
    sampler = load(path)
    sampler.tell(*sampler.ask(), -1)
    assert all(map(sampler.domain.contains, sampler.ask()))


@each_file("0.1.0/PreferenceGP.oa", "0.1.0/variants/PreferenceGP.*")
def test_the_default_sampler_keeps_its_duels(path):
    sampler = load(path)
    a, b, outcomes = zip(*sampler.duels, strict=True)
    arms = [
        [3, 1.5],
        [3.001, 1.896],
        [7.548, 1.843],
        [4.469, 2],
        [7.458, 1.554],
        [9, 2],
        [9, 1.791],
    ]
    assert_allclose(a, arms[1:], atol=1e-3)
    assert_allclose(b, np.take(arms, [0, 1, 2, 2, 2, 5], axis=0), atol=1e-3)
    assert outcomes == (1, 1, -1, -1, 1, -1)
    assert sampler.recommend()[0] > 7


@each_file("Tuner*", "TuneResult.*")
def test_a_tuner_goes_on(path):
    tuner = getattr(obj := load(path), "tuner", obj)
    tuner.tell(duel := tuner.ask(), "b")
    assert tuner.ask().id != duel.id


def test_the_state_keys_are_those_of_the_snapshot():
    objects = [build() for build in PICKLED.values()]
    snapshots.check(*state_keys.compare(snapshots.read(state_keys.SNAPSHOT), objects))


def test_each_variant_has_a_pickle():
    assert set(PICKLED) <= {path.stem for path in FILES if path.suffix == ".joblib"}


def test_the_table_of_saved_names_is_true():
    for home in HOMES.values():
        import_module(f"objadapt.{home}")
    homes = {name: cls.__module__ for name, (cls, _) in state.CLASSES.items()}
    assert homes == {name: f"objadapt.{home}" for name, home in HOMES.items()}


def test_load_imports_only_what_it_needs():
    script = "import sys, objadapt; objadapt.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, SAVED / "0.1.0" / "DL2M.oa"]
    modules = subprocess.check_output(command, text=True).split()
    assert not {"objadapt.multitask", "objadapt.boosting", "objadapt.adaptation"} & set(modules)


def test_a_class_is_found_after_its_package_has_gone(monkeypatch):
    monkeypatch.setitem(moved.MOVED, "_gone.shapes:Ball", "domains:Sphere")
    assert pickle.loads(b"cobjadapt._gone.shapes\nBall\n.") is oa.Sphere
    with pytest.raises(AttributeError, match="Cube"):
        pickle.loads(b"cobjadapt._gone.shapes\nCube\n.")


def test_a_release_is_not_written_twice(tmp_path):
    with pytest.raises(SystemExit, match="never written again"):
        release.write(tmp_path)
    assert not list(tmp_path.iterdir())
