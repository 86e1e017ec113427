import gzip
import subprocess
import sys
import tracemalloc

import pytest

from objadapt import datasets
from objadapt.datasets import _limits

ARFF = "@relation r\n@attribute x numeric\n@attribute y {0,1}\n@data\n"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from objadapt import datasets
for path in sys.argv[1:]:
    try:
        datasets.load(path)
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_hostile_files_are_refused_under_a_memory_cap(tmp_path, monkeypatch):
    with open("/proc/self/maps") as maps:
        if "asan" in maps.read():
            pytest.skip("AddressSanitizer reserves terabytes of addresses")
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    files = {
        "wide.svm": b"1 2000000000 5\n1 1:1\n",
        "index.arff": f"{ARFF}{{2000000000 1}}".encode(),
        "meka.arff": f"{ARFF}1,1".replace("r\n", "'r: -C 2000000000'\n", 1).encode(),
        "bomb.arff.gz": gzip.compress(ARFF.encode()) + gzip.compress(b"0,0\n" * 2**22) * 256,
        "nested.arff": f"{ARFF}1,1".encode(),
        "nested.xml": f'<!DOCTYPE a [<!ENTITY e0 "y">{entities}]><label name="&e12;"/>'.encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves addresses
    command = [sys.executable, "-c", CAPPED, *(str(tmp_path / name) for name in list(files)[:-1])]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    causes = ["limit is 5,000,000", "too large", "too few", "expands past the limit", "entities"]
    for line, cause in zip(lines, causes, strict=True):
        assert cause in line


@pytest.mark.parametrize(
    ("limit", "name", "content", "cause"),
    [
        ("MAX_COLUMNS", "f.csv", "1," * 100 + "1", "101 columns"),
        ("MAX_COLUMNS", "f.arff", "@attribute a real\n" * 101 + "@data\n", "101 columns"),
        ("MAX_LINE_BYTES", "f.arff", ARFF + "1,1\n" * 50 + "1" * 99 + ",1", "line 55: .* longer"),
        ("MAX_DENSE_CELLS", "f.arff", ARFF + "{}\n" * 101, "101 by 1 cells"),
        ("MAX_DENSE_CELLS", "f.csv", "x,y\n" + "a,1\nb,0\nc,1\n" * 12, "36 by 3 cells"),
    ],
)
def test_each_limit(read, monkeypatch, limit, name, content, cause):
    monkeypatch.setattr(_limits, limit, 100)
    with pytest.raises(ValueError, match=cause):
        read(name, content)


def test_a_large_gzip_within_the_ratio_is_read(read, monkeypatch):
    monkeypatch.setattr(_limits, "FREE_EXPANDED_BYTES", 100)
    monkeypatch.setattr("objadapt.datasets._text._CHUNK", 64)
    rows = "".join(f"{i},1\n" for i in range(500))
    assert read("f.gz", gzip.compress((ARFF + rows).encode())).X[:, 0].tolist() == list(range(500))


def test_memory_grows_linearly(tmp_path):
    peaks = []
    for n_rows in (20_000, 200_000):
        (tmp_path / "f.arff").write_text(ARFF + "{0 2.5,1 1}\n" * n_rows)
        tracemalloc.start()
        assert datasets.load(tmp_path / "f.arff", -1).X.nnz == n_rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 12 * peaks[0]
