"""Tables as people keep them: each kind of column, each format, and faith at `predict`."""

import bz2
import datetime
import io
import json
import lzma
import shlex
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import objadapt as oa
from objadapt.cli import main
from objadapt.datasets import load
from objadapt.datasets.expanders import dates, tags

pd = pytest.importorskip("pandas")
openpyxl = pytest.importorskip("openpyxl")
pytestmark = pytest.mark.usefixtures("folder")

CUES = {"billing": "invoice", "bug": "crash", "=login": "password"}
DAYS = pd.date_range("2023-01-01", periods=300)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(capsys):
    def command(line, code=0):
        returned, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert returned == code, err
        return SimpleNamespace(out=out, err=err)

    return command


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def fit(run, columns, options):
    pd.DataFrame(columns).to_csv("data.csv", index=False)
    return json.loads(run(f"fit data.csv --json --duels 2 --out m.oa {options}").out)


def predict(run, text, options=""):
    said = run(f"predict m.oa {write('new.csv', text)} {options}")
    return pd.read_csv(io.StringIO(said.out)), said.err


def workbook(name, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


@pytest.mark.parametrize(
    "words",
    [
        ("x", ""),
        ("yes", "no", ""),
        ("Yes", "None"),
        ("NA", "EMEA", "APAC"),
        ("02134", "10001", "07030"),
    ],
)
def test_each_spelling_is_a_category(run, rng, words):
    which, x = rng.integers(len(words), size=200), rng.normal(size=200)
    columns = {"x": x, "kind": np.array(words)[which], "y": x + np.array([9, -9, 4])[which]}
    report = fit(run, columns, "--targets y --model ridge")
    assert report["test"]["learned"]["r2"] > 0.99
    assert report["columns"] == {"x": "number", "kind": "category", "y": "number"}


def test_load_keeps_what_it_read_rightly():
    rows = "red,yes,M,1\nNA,None,NA,2\n,no,F,3\nblue,no,F,4\n"
    with pytest.warns(UserWarning, match="'sex' has 'NA', read as no value.*--column"):
        data = load(write("a.csv", "colour,late,sex,y\n" + rows), "y")
    assert_array_equal(data.X, [[1, 1, 1], [np.nan] * 3, [np.nan, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(("number", "codes"), [("3", ["CA", "NA", "NY"]), ("NA", ["CA", "NY"])])
def test_na_among_codes_follows_the_rest_of_the_file(number, codes):
    with pytest.warns(UserWarning, match="'place' has 'NA'.*give"):
        data = load(write("a.csv", f"place,y\nCA,1\nNA,2\nNY,{number}\n"), "y")
    assert data.categories == {"place": codes}


def test_stated_kinds_and_missing_words():
    text = "cylinders,gene,region,price\n" + "4,AA,NA,1\n6,Aa,EU,-200\n" * 30 + "rotary,aa,AS,3\n"
    kinds = {"cylinders": "category", "gene": "category"}
    data = load(write("a.csv", text), "price", columns=kinds, missing=[-200])
    assert data.categories == {
        "cylinders": ["4", "6", "rotary"],
        "gene": ["AA", "Aa", "aa"],
        "region": ["AS", "EU", "NA"],
    }
    assert_array_equal(data.Y[:2, 0], [1, np.nan])
    assert load(write("b.csv", "zip,y\n007,1\n010,2\n"), "y", columns={"zip": "number"}).X[1] == 10


def test_the_missing_words_are_saved(run):
    x = np.arange(60) % 7
    fit(
        run,
        {"x": np.where(x == 3, -200, x), "y": x + 0.5},
        "--targets y --model ridge --missing=-200",
    )
    assert_allclose(predict(run, "x\n-200\n1\n")[0].y, [3.4, 1.5], atol=0.1)
    assert oa.load("m.oa").predict({"x": [-200]})[0] == pytest.approx(3.4, abs=0.1)


def test_a_header_is_told_from_data():
    assert (
        len(
            load(
                write("a.csv", "young,red,buy\nold,blue,skip\nyoung,red,skip\nold,red,buy\n"), -1
            ).X
        )
        == 4
    )
    with pytest.warns(UserWarning, match="header=False"):
        assert len(load(write("b.csv", "colour,spam\nred,spam\nblue,ham\n"), -1).X) == 2


@pytest.mark.parametrize("separator", ["\t", ","])
def test_two_lone_quotes_swallow_no_rows_in_silence(separator):
    items = ["nut", '"big nut', "bolt", 'pipe 12"', "nut"]
    path = write(
        "a.txt",
        "x,item,y\n".replace(",", separator)
        + "".join(f"{i}{separator}{item}{separator}{i}\n" for i, item in enumerate(items)),
    )
    if separator == "\t":
        assert load(path, "y").Y.ravel().tolist() == [0, 1, 2, 3, 4]
    else:
        with pytest.warns(UserWarning, match="line 3: a quote joins 3 lines"):
            load(path, "y")


@pytest.mark.parametrize("name", ["S.No", "position"])
def test_a_row_counter_is_no_feature(run, rng, name):
    columns = {name: np.arange(1, 201), "x": rng.normal(size=200), "y": np.arange(200) / 2}
    assert fit(run, columns, "--targets y --model ridge")["columns"][name] == "ignore"
    report = fit(run, columns, f"--targets y --model ridge --column {name}=number")
    assert report["test"]["learned"]["r2"] > 0.99


def test_thousands_of_categories(rng):
    shop, x = rng.integers(1500, size=12_000), rng.normal(size=12_000)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in shop], "x": x}), np.sin(shop) + np.abs(x)
    model = oa.TableModel(random_state=0).fit(X, y)
    assert model.estimator_.n_features_in_ == 1
    assert model.score(X.assign(x=x[::-1]), np.sin(shop) + np.abs(x[::-1])) > 0.9


def tickets(rng, spell="|".join):
    lists = [["billing"], ["bug"], ["billing", "bug"], ["=login"], ["bug", "=login"], []] * 30
    filler = ["please", "the", "my", "is", "again", "help"]
    texts = [
        " ".join(rng.permutation([*rng.choice(filler, 6), *map(CUES.get, row)])) for row in lists
    ]
    return {"text": texts, "tags": list(map(spell, lists))}


@pytest.mark.parametrize("spell", ["|".join, ", ".join, ";".join, repr, json.dumps])
def test_text_and_tags(run, rng, spell):
    assert fit(run, tickets(rng, spell), "--targets tags")["test"]["learned"]["macro_f1"] > 0.95
    found, _ = predict(
        run, "text\nplease help my invoice is the again\nmy password is again 404 crash\n"
    )
    assert found[["'=login", "billing", "bug"]].values.tolist() == [[0, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize("library", ["builtins", "pandas", "polars", "pyarrow"])
def test_a_list_in_a_frame(rng, library):
    maker = {"builtins": "dict", "pyarrow": "table"}.get(library, "DataFrame")
    lists, y = tickets(rng, list)["tags"], np.arange(180) % 6 == 2
    X = getattr(pytest.importorskip(library), maker)({"tags": lists})
    model = oa.TableModel(oa.MultiTaskRidge(1e-6)).fit(X, [1.5 * len(row) for row in lists])
    assert model.columns_["tags"] == "tags"
    assert_allclose(model.predict(X)[y], 3, atol=1e-3)
    with pytest.warns(UserWarning, match="in 1 row, 'tags'.*'new'"):
        assert_allclose(model.predict({"tags": ["BUG; new", ""]}), [1.5, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a|b", "a"], True),
        (["red, big", "big, old", "red", "old, red"], True),
        (["Austin, TX", "Dallas, TX", "Reno, NV", "Austin, NV"], False),
        (["Married, civil", "Married, army", "Married", "Single"], False),
        (
            [
                "Congo, Rep.",
                "Korea, Rep.",
                "Congo, Dem.",
                "Korea, Dem., X",
                *"abcdefghijklmnopqrstuvwxyz",
            ],
            False,
        ),
        (["[0, 5]", "[5, 10]", "[10, 15]"], False),
        (["hi, it broke again today and I am sad", "hi, thanks", "thanks, hi"], False),
    ],
)
def test_tags_are_told_from_categories(cells, expected):
    assert tags.are_tags(cells) == expected


@given(st.lists(st.text("ab ,|'\"\\[]", min_size=1).map(str.strip).filter(bool), max_size=4))
def test_any_list_survives_its_cell(items):
    assert tags.split(tags.as_cell(items), "|") == items


def test_load_uses_text_and_dates_only_if_told():
    rows = "".join(f"2024-03-{i + 1:02},word{i} is here,a|{'bc'[i % 2]}\n" for i in range(28))
    path = write("a.csv", "when,note,tags\n" + rows)
    with pytest.warns(UserWarning, match="left out.*--column"):
        assert load(path, "tags").X.shape == (28, 0)
    data = load(path, "tags", columns={"when": "date", "note": "text"})
    assert data.target_names == ["a", "b", "c"]
    row = dict(zip(data.feature_names, data.X.toarray()[0], strict=True))
    assert (row["when=friday"], row["when=day"], row["note=is here"]) == pytest.approx(
        (1, 1, 3**-0.5)
    )


SPELLINGS = [
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d-%b-%y", "%d %B %Y"),
    *("%A, %B %d, %Y", "%b %d %Y %I:%M %p", "%Y-%m-%dT%H:%M:%S+02:00", "%m/%d/%y %H:%M:%S"),
    *("%Y年%m月%d日", "%a, %d %b %Y %H:%M:%S GMT"),
]


@given(
    st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(SPELLINGS),
)
def test_a_date_is_read_as_strptime_reads_it(moment, spelling):
    text = moment.strftime(spelling)
    expected = datetime.datetime.strptime(text, spelling) - datetime.datetime(1970, 1, 1)
    order = "mdy" if spelling.startswith("%m") else "dmy"
    assert dates.read_date(text, order) == pytest.approx(expected.total_seconds() / 86400, abs=1e-9)


@pytest.mark.parametrize("spelling", [*SPELLINGS[:4], "%Y%m%d", "serial", "workbook"])
def test_the_weekday_and_the_trend(run, rng, spelling):
    y = 3.0 * (DAYS.weekday == 5) + np.arange(300) / 100 + 0.05 * rng.normal(size=300)
    if spelling == "workbook":
        workbook("a.xlsx", Sales=[["date", "y"], *zip(DAYS.to_pydatetime(), y, strict=True)])
        report = json.loads(run("fit a.xlsx --targets y --json --out m.oa").out)
    else:
        cells = 44927 + np.arange(300) if spelling == "serial" else DAYS.strftime(spelling)
        report = fit(run, {"date": cells, "y": y}, "--targets y")
    assert report["test"]["learned"]["r2"] > 0.95
    assert predict(run, "date\n2023-11-04\n")[0].y[0] == pytest.approx(3 + 3.07, abs=0.2)


def test_day_and_month_in_doubt(run):
    days = DAYS[DAYS.day <= 12]
    columns = {"when": days.strftime("%m/%d/%Y"), "y": days.month + 0.5}
    pd.DataFrame(columns).to_csv("a.csv", index=False)
    for option in ("", "--column when=date"):
        assert "cannot be told apart" in (said := run(f"fit a.csv --targets y {option}", 2).err)
        assert "when=date:dmy" in said
    fit(run, columns, "--targets y --model ridge --column when=date:mdy")
    assert predict(run, "when\n02/09/2023\n")[0].y[0] == pytest.approx(2.5, abs=0.1)
    assert (
        "line 3: '13/02/2023'"
        in run(f"predict m.oa {write('n.csv', 'when' + chr(10) * 2 + '13/02/2023')}", 2).err
    )


def test_every_format_gives_the_same_model(run, rng):
    polars = pytest.importorskip("polars")
    x, plan = rng.normal(size=90).round(3), rng.choice(["None", "basic", "pro"], 90)
    frame = pd.DataFrame(
        {"x": x, "plan": plan, "day": DAYS[:90], "y": (x + (plan == "pro")).round(3)}
    )
    frame.to_csv("a.csv", index=False), frame.to_parquet("a.parquet")
    Path("a.csv.xz").write_bytes(lzma.compress(Path("a.csv").read_bytes()))
    rows = [["Sales, 2023"], [], list(frame), *frame.values.tolist(), [], ["Total", None, None, 9]]
    workbook("a.xlsx", Empty=[], Data=rows)
    found = []
    for name in ("a.csv", "a.parquet", "a.xlsx", "a.csv.xz"):
        run(f"fit {name} --targets y --out m.oa")
        found.append(oa.load("m.oa").predict(frame))
    for each in (frame, pd.read_csv("a.csv"), polars.read_parquet("a.parquet")):
        found.append(oa.TableModel(random_state=0).fit(each, each[["y"]]).predict(each))
    assert_allclose(found, [found[0]] * 7, atol=1e-9)


def test_sheets():
    path = workbook("a.xlsx", One=[["x", "y"], [1.234, 2]], Two=[["x", "y"], ["007", 4]])
    with pytest.warns(UserWarning, match="'One' is read, and not 'Two'.*--sheet"):
        assert load(path, "y").X.tolist() == [[1.234]]
    assert load(path, "y", sheet="two").categories == {"x": ["007"]}
    with pytest.raises(ValueError, match="no sheet 'Three'; it has 'One', 'Two'"):
        load(path, "y", sheet="Three")


def test_damaged_and_huge_files_are_refused():
    pd.DataFrame({"x": [1], "y": [2]}).to_parquet("a.parquet")
    for name in (workbook("a.xlsx", One=[["x", "y"], [1, 2]]), "a.parquet"):
        Path(name).write_bytes(Path(name).read_bytes()[:-40])
        with pytest.raises(ValueError, match=f"{name} is not a whole"):
            load(name, "y")
    with zipfile.ZipFile("b.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", bytes(300 << 20))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD100000"] = 1
    book.save("c.xlsx")
    for name in ("b.xlsx", "c.xlsx"):
        with pytest.raises(ValueError, match="past the limit"):
            load(name, 1)


def test_without_the_extra_it_says_how_to_get_it(run, monkeypatch):
    workbook("a.xlsx", One=[["x", "y"], [1, 2]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "objadapt[tables]" in run("fit a.xlsx --targets y", 2).err


def test_a_stated_encoding_and_unsorted_indices():
    Path("a.csv").write_bytes("город,y\nКазань,1\nОмск,2\n".encode("cp1251"))
    assert load("a.csv", "y", encoding="cp1251").categories == {"город": ["Казань", "Омск"]}
    Path("a.svm.bz2").write_bytes(bz2.compress(b"4 3:7 1:2 # 9:9 8:8\n3 2:1\n"))
    assert load("a.svm.bz2").X.toarray().tolist() == [[2, 0, 7], [0, 1, 0]]


def test_a_file_that_counts_from_0_is_remarked_on(run):
    run(f"fit {write('a.svm', '1.5 1:1 2:1' + chr(10) + ('0.5 2:1' + chr(10)) * 9)} --out m.oa")
    assert "counts its indices from 0" in run(f"predict m.oa {write('b.svm', '0 0:1 1:1')}").err


@pytest.mark.parametrize("tick", ["yes", "x", 1])
def test_a_tick_box_target(run, rng, tick):
    x = rng.normal(size=100)
    columns = {"x": x, "bug": [tick if value > 0.5 else "" for value in x], "late": (x < 0) * 1}
    pd.DataFrame(columns).to_csv("a.csv", index=False)
    assert "'bug' is yes or blank" in run("fit a.csv --targets bug,late", 2).err
    report = fit(run, columns, "--targets bug,late --column bug=tags")
    assert report["outputs"] == ["bug", "late"]
    assert report["test"]["learned"]["macro_auc"] > 0.95


def test_predict_keeps_the_notation_of_training(run):
    rows = "".join(f"{v:,}\t{v // 2}#25\n" for v in range(200, 9000, 40))
    write("a.tsv", "km\tprice\n" + rows.translate(str.maketrans(",#", ".,")))
    run("fit a.tsv --targets price --decimal , --model ridge --out m.oa")
    for text in ("id\tkm\na\t2.500\n", "km\n2.500\n", "km\n2500.00\n", 'km\n"2500,0"\n'):
        assert predict(run, text)[0].price[0] == pytest.approx(1250.25, abs=1)
    assert oa.load("m.oa").predict({"km": ["2.500"]})[0] == pytest.approx(1250.25, abs=1)


def test_predict_remarks_with_counts_and_drops_no_row(run):
    i = np.arange(60)
    fit(
        run,
        {"x": i % 9, "c": np.array(list("abc"))[i % 3], "t": i % 4, "y": i + 0.5},
        "--targets y --task t",
    )
    found, said = predict(run, "x,c,t\n,,\n700,new,1\n900,new,9\n\nTotal,,\n")
    assert len(found) == 4
    for words in ("in 2 rows, 'x' lies far outside", "in 2 rows, 'c' has", "in 1 row, 't' has"):
        assert words in said
    fit(run, {"x": i % 9, "y": i + 0.5}, "--targets y")
    assert len(predict(run, 'x\n1\n\n""\n2\n\n')[0]) == 4


def test_a_stray_full_stop_is_remarked_on():
    with pytest.warns(UserWarning, match="'male', 'male.', which count as two"):
        load(write("a.csv", "sex,y\nmale,1\nfemale,2\nmale.,3\n"), "y")
