import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from objadapt import datasets
from objadapt.datasets.loading import parse_table
from objadapt.datasets.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLEAN = "size,count,kind,y\n1.5,1200,crème,1\n-0.25,7,b,0\n,30,c,1\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
NAN = np.nan


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.strip(),
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        EUROPEAN.replace(";", "\t").encode("utf-16"),
        "sep=;\n" + EUROPEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",,\n", "\n,,,\n")),
        *(CLEAN.encode(code) for code in ("utf-8-sig", "latin-1", "utf-16", "utf-16-le")),
        gzip.compress(CLEAN.encode()),
        quoted(CLEAN),
        quoted(CLEAN).replace(".", ","),
        quoted(CLEAN).replace('",', '" , '),
        "Sales\n" + CLEAN,
        "Sales, by kind,,\nExported:,2026-01-05,,\n,,,\n" + CLEAN,
        "a,long,list,too\n\n" + CLEAN,
        ",Inputs,,Output\n" + CLEAN,
        "# made by a script\n# " + CLEAN + "# done\n",
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("y\n", "y\n---,---,---,---\n"),
        CLEAN.replace("\n,30", "\n\ufeffsize,count,kind,y\n,30"),
        *(CLEAN.replace("\n,30", f"\n{word},30") for word in ("NA", "n/a", "?", "NULL", "-", " ")),
        CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",no\n"),
        CLEAN.replace(",1\n", ",WAHR\n").replace(",0\n", ",FALSCH\n"),
        CLEAN.replace(",1\n", ",Y\n").replace(",0\n", ",N\n"),
        CLEAN.replace("1.5", "150%").replace("-0.25", "(0.25)").replace("1200", '"$1,200.00"'),
        CLEAN.replace("1.5", "１．５").replace("-0", "−0").replace("1200", "1\u202f200"),
        CLEAN.replace("1.5", "'1.5").replace("1200", '="1200"').replace(",7,", ",7.0E+00,"),
    ],
)
def test_respellings(read, content):
    data = read("f.csv", content, "y")
    assert_array_equal(data.X, [[1.5, 1200, 0, 0, 1], [-0.25, 7, 1, 0, 0], [NAN, 30, 0, 1, 0]])
    assert_array_equal(data.Y, [[1], [0], [1]])
    assert data.feature_names == ["size", "count", "kind=b", "kind=c", "kind=crème"]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN + "Total,1237,,2\n", "from line 5 on"),
        (CLEAN + "\nSource: the shop\n", "from line 6 on"),
        ("".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.split())), "without a name"),
        (
            "".join(f"{f'r{i}' if i else 'ID'},{row}\n" for i, row in enumerate(CLEAN.split())),
            "an id",
        ),
        ("day," + "\n5 Jan 2026,".join(CLEAN.split()), "dates"),
        ("\n1\t".join(CLEAN.replace(",", "\t").splitlines()), "without a name"),
    ],
)
def test_what_is_left_out_is_named(read, content, warning):
    with pytest.warns(UserWarning, match=warning):
        data = read("f.csv", content)
    assert_array_equal(data.X, read("f.csv", CLEAN).X)


def test_a_european_export():
    with pytest.warns(UserWarning, match="totals"):
        data = datasets.load(Path(__file__).parents[1] / "samples" / "export.csv", "sold")
    assert_array_equal(data.X, [[0, 1234.5, 0.125], [1, -3.25, NAN], [0, 7, 0.005]])
    assert_array_equal(data.Y[:, 0], [1, 0, 1])
    assert data.categories == {"item": ["A", "B"]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "1,2\n", "line 5: the row has 2 cells .* cut off"),
        (CLEAN + "1,5,2,b,0\n", "line 5: the row has 5 cells .* quote"),
        ("x,y\n2,5,1\n3,5,0\n", "line 2: the row has 3 cells"),
        (CLEAN + '1,2,b,"0\n3,4,b,1\n', "line 5: a quote is never closed"),
        (CLEAN + '1,2,"b"c,0\n', "line 5: text follows a closing quote"),
        (
            CLEAN.replace("crème", '"two\nlines"') + "1..5,2,b,0\n",
            "line 6: '1..5' in the column 'size'",
        ),
        (CLEAN.replace("1.5", "#DIV/0!"), "line 2: '#DIV/0!' .* not a number"),
        (",a,b\n,oops,1\n,2.5,0\n,3.5,1\n", "line 2: 'oops'"),
        (CLEAN.replace("y\n", "y\nkg,pieces,,\n"), "line 2: 'kg'"),
        (CLEAN.replace("-0.25", "-inf"), "line 3: '-inf' .* infinite"),
        (CLEAN.replace("-0.25", "1e999"), "line 3: '1e999' .* infinite"),
        ("x;y\n1.234;1\n5;0\n", "line 2: '1.234' .* may be 1.234 or 1234; .*decimal="),
        ("x\ty\n1.200\t1\n5\t0\n", "line 2: '1.200' .* may be"),
        ("x\ty\n1,200\t1\n5\t0\n", "line 2: '1,200' .* may be"),
        ("x;y\n1,5;1\n2,5;0\n3.5;1\n", "line 4: '3.5' .* not a number"),
        ("name,2019,2020\nann,1,2\nbob,4,3\n", "line 1: .* names or data"),
        ("x,y\n", "no rows"),
        (" \n", "empty"),
        (b"PK\x03\x04", "workbook"),
        ('[{"x": 1}]', "JSON"),
        (CLEAN + "\0\0", "NUL"),
        (CLEAN.encode("utf-16")[:-1], "cut off"),
    ],
)
def test_a_doubt_or_fault_is_named(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read("f.csv", content)


@pytest.mark.parametrize(
    ("content", "options", "first_column"),
    [
        ("x;y\n1.234;1\n5;0\n", {"decimal": "."}, [1.234, 5]),
        ("x;y\n1.234;1\n5;0\n", {"decimal": ","}, [1234, 5]),
        ("x;z;y\n1.234;0.5;1\n5;1;0\n", {}, [1.234, 5]),
        ("x;y\n1,234;1\n5;0\n", {}, [1.234, 5]),
        ("x\ty\n1.234\t1\n5.000\t0\n", {}, [1.234, 5]),
        ("x:y\n3:1\n", {"delimiter": ":"}, [3]),
        ("x   y\n 3  1\n 4\t0\n", {}, [3, 4]),
        ("1.5,2,1\n3,4,0\n", {}, [1.5, 3]),
        ("1,5;2,5\n3,5;4,5\n", {}, [1.5, 3.5]),
        ("0,1,2\n3,4,0\n", {}, [3]),
        ("0,1,target\n3,4,0\n", {}, [3]),
        ("0,1,2\n3,4,0\n", {"header": False}, [0, 3]),
        ("0,1\n3,4\n0,1\n", {"header": True}, [3, 0]),
        ("5.1,3.5,iris\n4.9,3,iris\n", {}, [5.1, 4.9]),
        ("name,2019,2020\nann,1,2\nbob,4,3\n", {"ignore": "name"}, [1, 4]),
        ('x\tnote\ty\n1\t"a" b\t0\n2\tc\t1\n', {}, [1, 2]),
        ("x,tags,y\n1,a;b;c,0\n2,a;b;d,1\n", {}, [1, 2]),
        ("x,bad,y\n1,2.5,0\n2,3.5,1\n3,oops,1\n", {"ignore": "bad"}, [1, 2, 3]),
        ("Title\ncolour,y\nred,a\nblue,b\n", {}, [1, 0]),
    ],
)
def test_evidence_or_an_option_settles_it(read, content, options, first_column):
    assert_array_equal(read("f.txt", content, **options).X[:, 0], first_column)


def test_grouped_whole_numbers_in_a_comma_file_are_flagged(read):
    with pytest.warns(UserWarning, match="read as 1200"):
        assert read("f.csv", 'x,y\n"1,200",1\n5,0\n').X[0, 0] == 1200


def test_spellings_of_one_category(read):
    with pytest.warns(UserWarning, match="one category"):
        data = read("f.csv", "x,y\nRed,1\n red ,0\nblue,1\nNone,0\n,1\n")
    assert data.categories == {"x": ["blue", "None", "Red"]}
    assert_array_equal(data.X, [[0, 0, 1], [0, 0, 1], [1, 0, 0], [0, 1, 0], [NAN] * 3])


def test_numbers_and_words_as_categories(read):
    with pytest.warns(UserWarning, match="mixes"):
        data = read("f.csv", "kids,y\n" + "2,1\n10,0\n11+,1\n" * 3)
    assert data.feature_names == ["kids=2", "kids=10", "kids=11+"]


def test_free_text_and_a_late_odd_cell(read):
    rows = [f"note {i},{i},{i % 2}" for i in range(6000)]
    with pytest.warns(UserWarning, match="free text"):
        data = read("f.csv", "\n".join(["note,x,y", *rows, "last,NA,TRUE"]))
    assert_array_equal(data.X[:, 0], [*range(6000), NAN])
    assert_array_equal(data.Y[-3:, 0], [0, 1, 1])


@given(
    st.lists(
        st.tuples(st.floats(allow_infinity=False), st.text('ab,;\t"\n', min_size=1, max_size=5)),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example([(0.0, ";\n;")], ",", csv.QUOTE_MINIMAL)
@example([(0.0, "\t\n\t")], ",", csv.QUOTE_ALL)
def test_what_the_csv_module_writes_is_read_back(rows, delimiter, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows([("x", "text", "y"), *((x, f"<{text}>", 0.5) for x, text in rows)])
    table = parse_table("f.csv", file.getvalue().encode(), ReadOptions())
    assert_array_equal(table.column(0), [x for x, _ in rows])
    assert table.texts(1) == [f"<{text}>" for _, text in rows]


@pytest.mark.parametrize("name", ["school", "lenk", "sarcos_test", "movietweetings_10core"])
def test_real_file_equals_numpy(data_dir, name):
    path = data_dir / "multitask" / f"{name}.csv"
    data = datasets.load(path, 1)
    assert_array_equal(np.hstack([data.Y, data.X]), np.loadtxt(path, delimiter=",", skiprows=1))
