"""What `save` refuses to write, and `load` to read."""

import os
import pickle
import stat

import numpy as np
import pytest
from fuzzing.targets import seal, unseal
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import objadapt as oa
from objadapt._utils.atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and folders")


@pytest.fixture
def path(tmp_path):
    oa.save(oa.Graph(np.zeros(1)), tmp_path / "model.oa")
    return tmp_path / "model.oa"


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(12).reshape(3, 4)[::2, ::-1],
        np.arange(3, dtype=">f4"),
        np.broadcast_to(np.int8(1), (2, 2)),
        np.array(["é", "ab"]),
        np.array([True, False]),
        np.array(["2026-01-05"], "M8[D]"),
        np.array(2.5),
        np.empty((0, 3)),
    ],
    ids=lambda array: array.dtype.str,
)
def test_arrays_come_back(path, array):
    oa.save(oa.Graph(array), path)
    loaded = oa.load(path).adjacency
    assert_array_equal(loaded, array.astype(array.dtype.newbyteorder("=")), strict=True)
    assert loaded.flags.writeable == array.flags.writeable
    assert np.isfortran(loaded) == np.isfortran(array)


class Subclass(oa.LIMO):
    pass


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        (Ridge(), "objadapt's own .* got Ridge.* joblib.dump"),
        (Subclass(), "got Subclass"),
        (
            oa.ObjectiveSearch(oa.LIMO(), max),
            r"\.prefer: it is a callable \(max\).* best_estimator_",
        ),
        (
            oa.ObjectiveSearch(Ridge(), "r2"),
            r"ObjectiveSearch\.estimator: .* outside objadapt \(Ridge\)",
        ),
        (oa.MultiTaskRidgeCV(cv=KFold()), r"a splitter .* set_params\(cv=None\)"),
        (
            oa.ObjectiveSearch(oa.MultiTaskRidgeCV(cv=KFold()), "r2"),
            r"set_params\(estimator__cv=None\)",
        ),
        (oa.AdaptBoost(["squared", object()]), r"AdaptBoost\.losses\[1\]: it is of type object"),
    ],
)
def test_what_cannot_be_saved_is_named_and_the_old_file_stays(path, obj, cause):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=cause):
        oa.save(obj, path)
    assert path.read_bytes() == before


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        oa.save(oa.Simplex(2), path)
    assert isinstance(oa.load(path), oa.Graph)
    assert list(path.parent.iterdir()) == [path]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_a_file_that_is_saved_over_is_never_more_open_than_it_was(path, mode):
    path.chmod(mode)
    with replacing(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) & ~mode == 0
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_a_new_file_has_the_usual_mode(path):
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode


@posix
def test_the_folder_is_flushed_after_the_rename(path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda fd: flushed.append((os.fstat(fd), oa.load(path))))
    oa.save(oa.Simplex(2), path)
    assert os.path.samestat(flushed[-1][0], path.parent.stat())
    assert flushed[-1][1] == oa.Simplex(2)


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    oa.save(oa.Simplex(2), "~/model.oa")
    assert oa.load("~/model.oa") == oa.load(tmp_path / "model.oa") == oa.Simplex(2)


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+model"):
        oa.save(oa.Simplex(2), tmp_path / "absent" / "model")
    with pytest.raises(TypeError, match=r"save\(obj, path\)"):
        oa.save("model.oa", oa.Simplex(2))


def test_a_cut_or_a_changed_bit_anywhere_is_noticed(path):
    whole = path.read_bytes()
    for i in range(len(whole)):
        path.write_bytes(whole[:i])
        with pytest.raises(ValueError, match="cut off"):
            oa.load(path)
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :])
        with pytest.raises(ValueError, match="altered"):
            oa.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, payload: seal(header, payload) + b"\n", "altered"),
        (lambda header, payload: seal(header, payload, version=2), "newer objadapt"),
        (
            lambda header, payload: seal(header.replace(b'"version":1', b'"version":9'), payload),
            "newer",
        ),
        (
            lambda header, payload: seal(header.replace(b'"Graph"', b'"os.system"'), payload),
            "not know",
        ),
        (lambda header, payload: seal(header.replace(b"<f8", b"|O"), payload), "no valid type"),
        (
            lambda header, payload: seal(header.replace(b"[1]", b"[99999999999]"), payload),
            "damaged",
        ),
        (lambda header, payload: seal(header, payload + b"\0"), "more bytes"),
        (lambda header, payload: seal(b"[" * 100_000, b""), "damaged"),
        (lambda header, payload: seal(b'{"arrays":[],"root":3}', b""), "no estimator"),
        (lambda header, payload: pickle.dumps(oa.Simplex(2)), "pickle"),
        (lambda header, payload: b"SQLite format 3\0", "Tuner.open"),
        (lambda header, payload: b"x,y\n1,2\n", "datasets.load"),
    ],
)
def test_other_files_are_refused(path, change, cause):
    path.write_bytes(change(*unseal(path.read_bytes())))
    with pytest.raises(ValueError, match=cause):
        oa.load(path)
