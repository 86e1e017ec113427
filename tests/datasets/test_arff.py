import codecs
import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from objadapt import datasets

HEAD = "@relation r\n@attribute x numeric\n@attribute kind {a,'b c',d}\n@attribute y {0,1}\n@data\n"
CLEAN = HEAD + "2.5,a,1\n-1,'b c',0\n"
NAN = np.nan


def test_every_kind_of_attribute_and_row():
    with pytest.warns(UserWarning, match="is left out") as caught:
        data = datasets.load(Path(__file__).parent / "samples" / "shop.arff")
    assert [str(w.message).split(" attribute")[0].split()[-1] for w in caught] == ["string", "date"]
    assert caught[0].filename == __file__
    kinds = ["café kind=red", "café kind=dark green", "café kind=blue"]
    assert data.feature_names == ["size", *kinds, "member"]
    # The sparse row leaves `member` out, so it has the first declared value: yes.
    expected = [[1234.5, 1, 0, 0, 1], [-2.5, 0, 1, 0, 0], [NAN, NAN, NAN, NAN, 1], [3, 0, 0, 1, 1]]
    assert_array_equal(data.X.toarray(), expected)
    assert data.X.indices.dtype == np.int32
    assert data.X.has_canonical_format
    assert_array_equal(data.Y, [[1, 0], [0, 1], [1, NAN], [0, 1]])
    assert_array_equal(data.sample_weight, [1, 2, 1, 1])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n\n"),
        CLEAN.replace("\n", " % a comment\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("'", '"'),
        CLEAN.replace("'", ""),
        HEAD.replace(",", " ") + "2.5 'a' 1\n-1  'b c' 0",
        CLEAN.replace(",", "\t"),
        CLEAN.replace("@", "  @").replace("numeric", "INTEGER [-5,5]"),
        CLEAN.removeprefix("@relation r\n"),
        HEAD + "'2.5','a','1'\n'-1','b c','0'",
        HEAD + "+25e-1,A,1.0\n−1,'B C',0.0\x1a",
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        gzip.compress(codecs.BOM_UTF8 + CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    ],
)
@pytest.mark.parametrize("name", ["f.arff", "no-suffix"])
def test_respellings(read, name, content):
    data = read(name, content)
    assert_array_equal(data.X, [[2.5, 1, 0, 0], [-1, 0, 1, 0]])
    assert_array_equal(data.Y, [[1], [0]])
    assert data.feature_names == ["x", "kind=a", "kind=b c", "kind=d"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,a", "2 of the 3 values"),
        ("1,a,", "2 of the 3 values"),
        ("1,a,{2}", "2 of the 3 values"),
        ("1,a,1,0", "more than the 3 values"),
        ("1,5,a,1", "'5' is not among"),
        ("1x,a,1", "'1x' is not a number"),
        ("1_0,a,1", "not a number"),
        ("5%,a,1", "starts a comment"),
        ("inf,a,1", "infinite"),
        ("1e999,a,1", "infinite"),
        ("1,'b c,1", "never closed"),
        ("1,'a'b,1", "follows a closing quote"),
        ("1,a,1,{-2}", "weight"),
        ("1,a,1,{}", "weight"),
        ("{0 1", "closing }"),
        ("{0 1,2", "closing }"),
        ("{0:1}", "INDEX VALUE"),
        ("{0 ,2 1}", "INDEX VALUE"),
        ("{-1 1}", "INDEX VALUE"),
        ("{3 1}", "index 3 is too large"),
        ("{18446744073709551616 1}", "too large"),
        ("{0 1,0 2}", "twice"),
    ],
)
def test_a_bad_row_names_its_line(read, row, cause):
    with pytest.raises(ValueError, match=rf"f\.arff, line 10: .*{cause}"):
        read("f.arff", f"{CLEAN}\n% a comment\n{row}\n1,a,1\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("@attribute z", "has the type"),
        ("@attribute z float32", "has the type"),
        ("@attribute z relational", "not supported"),
        ("@attribute z {a,b", "one list"),
        ("@attribute z {}", "no values"),
        ("attribute z real", "expected @attribute"),
    ],
)
def test_a_bad_header_names_its_line(read, line, cause):
    with pytest.raises(ValueError, match=f"line 2: .*{cause}"):
        read("f.arff", CLEAN.replace("\n", f"\n{line}\n", 1))


@pytest.mark.parametrize("rows", ["2.5,a,1\n-1,'b c',0\n", "{0 2.5,2 1}\n{0 -1,1 'b c'}\n"])
def test_a_file_cut_anywhere_but_between_rows_is_refused(read, rows):
    text = HEAD + rows
    for size in range(1, len(text)):
        if size <= len(HEAD) or "\n" not in text[size - 1 : size + 1]:
            with pytest.raises(ValueError, match=r"line \d"):
                read("f.arff", text[:size])


def test_a_cut_off_gzip_is_refused(read):
    with pytest.raises(ValueError, match="cut-off or damaged gzip"):
        read("f.arff.gz", gzip.compress(CLEAN.encode())[:-5])


@pytest.mark.parametrize(
    ("values", "rows", "expected", "categories"),
    [
        ("{TRUE,FALSE}", "TRUE FALSE", [1, 0], {}),
        ("{1,-1}", "1 -1", [1, 0], {}),
        ("{t}", "t ?", [1, NAN], {"x": ["t"]}),
        ("{m,f}", "m f", [0, 1], {"x": ["m", "f"]}),
        ("{1,2}", "1 2", [0, 1], {"x": ["1", "2"]}),
        ("{a,A}", "a A", [0, 1], {"x": ["a", "A"]}),
        ("{NA,EU}", "NA EU", [0, 1], {"x": ["NA", "EU"]}),
    ],
)
def test_two_values_are_one_column(read, values, rows, expected, categories):
    data = read("f.arff", f"@attribute x {values}\n@data\n" + rows.replace(" ", "\n"), ())
    assert_array_equal(data.X[:, 0], expected)
    assert (data.feature_names, data.categories, data.Y.shape) == (["x"], categories, (2, 0))


def test_names_with_escapes_spaces_and_repeats(read):
    names = [r"'it\'s'", "two words", '"a b"', "y", "y"]
    with pytest.warns(UserWarning, match="repeats"):
        data = read("f.arff", "".join(f"@attribute {n} real\n" for n in names) + "@data\n1,2,3,4,5")
    assert data.feature_names + data.target_names == ["it's", "two words", "a b", "y", "y.1"]


def test_rows_across_slices(read, monkeypatch):
    monkeypatch.setattr("objadapt.datasets._arff._SLICE_BYTES", 10)
    assert_array_equal(read("f.arff", CLEAN + "{0 7}\n" * 5).X.toarray()[:, 0], [2.5, -1, *[7] * 5])
