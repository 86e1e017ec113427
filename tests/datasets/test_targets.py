from pathlib import Path

import numpy as np
import pytest

from objadapt import datasets

TABLE = "id,a,B,c\n7,1,2,3\n"
XML = '<labels><label name="c"><label name="a"/></label></labels>'


@pytest.mark.parametrize(
    ("targets", "ignore", "features", "chosen"),
    [
        ("a", (), "id B c", "a"),
        (["c", " b"], "id", "a", "c B"),
        (np.array(["a"]), None, "id B c", "a"),
        (2, (), "B c", "id a"),
        (2, ["id"], "c", "a B"),
        (np.int64(-2), [0], "a", "B c"),
        ([-1, 1], (), "id B", "c a"),
        (0, (), "id a B c", ""),
    ],
)
def test_forms_of_targets(read, targets, ignore, features, chosen):
    data = read("f.csv", TABLE, targets, ignore=ignore)
    value = {"id": 7, "a": 1, "B": 2, "c": 3}
    assert (data.feature_names, data.target_names) == (features.split(), chosen.split())
    assert data.X.tolist() == [[value[name] for name in features.split()]]
    assert data.Y.tolist() == [[value[name] for name in chosen.split()]]


@pytest.mark.parametrize("form", [str, Path, lambda path: None])
def test_nested_xml_labels_come_in_the_order_of_the_data(read, tmp_path, form):
    (tmp_path / "set.xml").write_text(XML, "utf-16")
    assert read("set-train.csv", TABLE, form(tmp_path / "set.xml")).target_names == ["a", "c"]


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"targets": None}, ValueError, "give targets"),
        ({"targets": "idd"}, ValueError, "no column 'idd'; did you mean 'id'"),
        ({"targets": 5}, ValueError, "too few for 5"),
        ({"targets": [4]}, ValueError, "none at 4"),
        ({"targets": 1.5}, TypeError, "targets must"),
        ({"targets": True}, TypeError, "targets must"),
        ({"targets": "a", "ignore": "a"}, ValueError, "choose one"),
        ({"ignore": "z"}, ValueError, "ignore: .* no column 'z'"),
        ({"delimiter": ";;"}, ValueError, "delimiter must"),
        ({"decimal": ";"}, ValueError, "decimal must"),
        ({"header": 0}, TypeError, "header must"),
    ],
)
def test_bad_arguments(read, options, error, cause):
    with pytest.raises(error, match=cause):
        read("f.csv", TABLE, **options)


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (XML[:-3], "well-formed"),
        ("<labels/>", "names no targets"),
        (XML.replace('"a"', '"z"'), "'z'"),
    ],
)
def test_bad_xml(read, tmp_path, xml, cause):
    (tmp_path / "f.xml").write_text(xml)
    with pytest.raises(ValueError, match=cause):
        read("f.csv", TABLE, None)


def test_path_must_be_one():
    with pytest.raises(TypeError, match="path must"):
        datasets.load(3)
