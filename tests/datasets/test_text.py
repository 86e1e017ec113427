import bz2
import gzip
import lzma

import pytest

from objadapt import datasets
from objadapt.datasets import _limits
from objadapt.datasets._text import as_text

ARFF = "@relation {}\n@attribute x numeric\n@attribute y {{0,1}}\n@data\n3,1\n"
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(read, tmp_path, monkeypatch, suffix):
    packed = PACKERS[suffix](ARFF.format("r").encode())
    (tmp_path / "f.xml").write_text('<labels><label name="y"/></labels>')
    assert read(f"f.arff.{suffix}", packed, None).X.tolist() == [[3]]
    with pytest.raises(ValueError, match="cut-off or damaged"):
        read("f", packed[:-5])
    monkeypatch.setattr(_limits, "FREE_EXPANDED_BYTES", 1000)
    with pytest.raises(ValueError, match="expands past the limit"):
        read("f", PACKERS[suffix](b"1,1\n" * 100_000))


def test_any_windows_character_is_read_at_any_place():
    for char in bytes(range(128, 256)).decode("cp1252", "ignore"):
        for text in (f"a,b\n1,{char}", f"a,b\n{char}x,1\n"):
            assert as_text("f", text.encode("cp1252")) == text.encode()


def test_half_a_character_is_refused():
    with pytest.raises(ValueError, match="cut off"):
        as_text("f", "é,b\n1,é".encode()[:-1])


@pytest.mark.parametrize("option", ["-C 1.0", "-C 0.25", "-C 10.5 -L 0.001", "-C 1e3"])
def test_a_weka_option_is_no_label_count(read, option):
    with pytest.raises(ValueError, match="does not say which columns"):
        read("f.arff", ARFF.format(f"'r-weka.SMO {option}'"), None)


def test_paths_start_from_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "f.arff").write_text(ARFF.format("r"))
    (tmp_path / "f.xml").write_text('<labels><label name="y"/></labels>')
    for targets in (None, "~/f.xml"):
        assert datasets.load("~/f.arff", targets).target_names == ["y"]
