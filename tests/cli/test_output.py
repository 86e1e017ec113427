import csv
import json

import numpy as np
import pytest

from objadapt.cli._output import print_json, print_table, write_csv


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1")),
        *((text, text) for text in ("-2.5", "+1", "007", "a=b", 'say "hi", é')),
        ("a\r=b", "a\n=b"),
        (0.1 + 0.2, "0.30000000000000004"),
        (float("nan"), ""),
    ],
)
def test_text_stays_text(tmp_path, cell, written):
    write_csv(["=name", "x"], [[cell, 1]], tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "x"], [written, "1"]]


def test_tables_are_aligned_and_cannot_steer_the_terminal(capsys):
    print_table(["name", "value"], [["\x1b[2J", np.float64(0.123456)], ["b", None]])
    assert capsys.readouterr().out == "name      value\n\\x1b[2J  0.1235\nb             -\n"


def test_json_is_strict(capsys):
    print_json({"a": np.array([1, np.nan]), 2: np.int64(3)})
    assert json.loads(capsys.readouterr().out) == {"a": [1, None], "2": 3}
