import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, make_multilabel_classification

from objadapt import datasets

CLEAN = "0,2 1:0.5 3:12\n1 2:-1\n 3:7\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        "# a comment\n" + CLEAN.replace("\n", " # another\r\n\r\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace("0,2", "2, 0"),
        CLEAN.replace("1 2:", "1 qid:4 2:"),
        CLEAN.replace(" 3:7", "3:7"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        "0,2 0:0.5 2:12\n1 1:-1\n 2:7\n",
        "3 3 3\n0,2 0:0.5 2:12\n1 1:-1\n 2:7\n",
    ],
)
@pytest.mark.parametrize("name", ["f.svm", "f.txt"])
def test_respellings(read, name, content):
    data = read(name, content, None)
    assert_array_equal(data.X.toarray(), [[0.5, 0, 12], [0, -1, 0], [0, 0, 7]])
    assert_array_equal(data.Y, [[1, 0, 1], [0, 1, 0], [0, 0, 0]])
    assert data.X.indices.dtype == np.int32


def test_one_number_a_row_is_kept(read):
    data = read("a1a", "+1 2:1\n-1\n0.5 1:3\n", None)
    assert_array_equal(data.Y, [[1], [-1], [0.5]])
    assert (data.feature_names, data.target_names) == (["1", "2"], ["target"])


def test_what_scikit_learn_writes_is_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr("objadapt.datasets._libsvm._PART_BYTES", 500)
    X, Y = make_multilabel_classification(60, random_state=0)
    dump_svmlight_file(X, Y, str(tmp_path / "f"), multilabel=True)
    data = datasets.load(tmp_path / "f")
    assert_array_equal(data.X.toarray(), X)
    assert_array_equal(data.Y, Y)


@pytest.mark.parametrize("before", [0, 1, 6, 31])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 2:", "expected LABEL"),
        ("1 2", "expected LABEL"),
        ("cat 2:1", "expected LABEL"),
        ("1 3:1 2:1 3:2", "each index once"),
        ("1 2:inf", "infinite"),
        ("1.5 2:1", "whole number"),
        ("1 2000000000:1", "limit"),
        ("1 99999999999999999999:1", "limit"),
        ("1,2000000000 1:1", "limit"),
    ],
)
def test_a_bad_row_names_its_line(read, before, row, cause):
    with pytest.raises(ValueError, match=f"line {before + 1}: .*{cause}"):
        read("f.svm", "1 1:1\n" * before + f"{row}\n{CLEAN}", None)


def test_fewer_rows_than_promised(read):
    with pytest.raises(ValueError, match="promises 4 rows and has 3"):
        read("f.txt", "4 4 3\n" + CLEAN, None)
