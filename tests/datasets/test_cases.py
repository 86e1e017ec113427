"""Small awkward files, and the real data sets."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from objadapt import datasets

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_case_reads_as_expected(name, zipped, tmp_path):
    case, path = EXPECTED[name], CASES / name
    if zipped:
        for xml in CASES.glob(f"{path.stem}.xml"):
            shutil.copy(xml, tmp_path)
        path = tmp_path / f"{name}.gz"
        path.write_bytes(gzip.compress((CASES / name).read_bytes()))
    if "error_mentions" in case:
        with pytest.raises(ValueError, match=case["error_mentions"]):
            datasets.load(path, case["targets"])
        return
    data = datasets.load(path, case["targets"])
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    assert_array_equal(X, np.array(case["X"], float), strict=True)
    assert_array_equal(data.Y, np.array(case["Y"], float), strict=True)
    assert_array_equal(data.sample_weight, case.get("sample_weight"))
    assert (len(data.feature_names), len(data.target_names)) == (X.shape[1], data.Y.shape[1])


@pytest.mark.parametrize(
    ("name", "rows", "features", "labels", "labels_a_row"),
    [  # as Mulan lists them
        ("emotions", 593, 72, 6, 1.869),
        ("cal500", 502, 68, 174, 26.044),
        ("enron", 1702, 1001, 53, 3.378),
        ("corel5k", 5000, 499, 374, 3.522),
        ("medical", 978, 1449, 45, 1.245),
        ("bibtex", 7395, 1836, 159, 2.402),
        ("delicious", 16105, 500, 983, 19.020),
    ],
)
def test_mulan_set(data_dir, name, rows, features, labels, labels_a_row):
    data = datasets.load(data_dir / "multilabel" / f"{name}.arff")
    assert (data.X.shape, data.Y.shape) == ((rows, features), (rows, labels))
    assert sparse.issparse(data.X) == (name not in ("emotions", "cal500"))
    assert data.Y.sum() / rows == pytest.approx(labels_a_row, abs=1e-3)


@pytest.mark.parametrize(("name", "n_targets"), [("wq", 14), ("oes10", 16)])
def test_dense_set_equals_numpy(data_dir, name, n_targets):
    path = data_dir / "multitask" / f"{name}.arff"
    data = datasets.load(path, -n_targets)
    expected = np.loadtxt(path, delimiter=",", comments=("%", "@"), encoding="latin-1")
    assert_array_equal(np.hstack([data.X, data.Y]), expected)
    assert data.Y.shape[1] == n_targets
