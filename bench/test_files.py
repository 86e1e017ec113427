"""Reading data files."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from objadapt import datasets

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("who", ["objadapt", "liac-arff"])
@pytest.mark.parametrize(("name", "kind"), [("bibtex", "sparse"), ("emotions", "dense")])
def test_arff(race, data_dir, name, kind, who):
    path, job = data_dir / "multilabel" / f"{name}.arff", f"Load {name}.arff ({kind})"
    if who == "objadapt":
        race(job, who, lambda: datasets.load(path))
        return
    arff = pytest.importorskip("arff")

    def peer():  # its quickest form, which stops at Python lists
        with open(path) as file:
            form = arff.COO if kind == "sparse" else arff.DENSE
            return arff.load(file, encode_nominal=True, return_type=form)

    race(job, who, peer, rounds=5)


@pytest.mark.parametrize("times", [1, 10])
def test_arff_scaling(race, benchmark, data_dir, tmp_path, times):
    header, rows = (data_dir / "multilabel" / "bibtex.arff").read_text().split("@data")
    path, labels = tmp_path / "copies.arff", data_dir / "multilabel" / "bibtex.xml"
    path.write_text(f"{header}@data{rows * times}")
    job = f"Load {times} × bibtex's rows"
    data = race(job, "objadapt", lambda: datasets.load(path, labels), rounds=10)
    assert len(data.Y) == 7395 * times
    tracemalloc.start()
    datasets.load(path, labels)
    benchmark.extra_info["note"] = f"peak {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MiB"
    tracemalloc.stop()


@pytest.fixture(scope="module")
def csv_files(tmp_path_factory):
    pd = pytest.importorskip("pandas")
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("csv")
    frame = pd.DataFrame(rng.normal(size=(50_000, 20))).add_prefix("x")
    frame.to_csv(folder / "numbers.csv", index=False)
    frame.round(3).assign(x0=rng.choice(["red", "green", "blue"], len(frame))).to_csv(
        folder / "text.csv", index=False
    )
    return folder


@pytest.mark.parametrize("who", ["objadapt", "pandas"])
@pytest.mark.parametrize(
    ("name", "title"), [("numbers", "of numbers"), ("text", "with a text column")]
)
def test_csv(race, csv_files, name, title, who):
    import pandas as pd

    path = csv_files / f"{name}.csv"
    contenders = {
        "objadapt": lambda: datasets.load(path, -1),
        "pandas": lambda: pd.get_dummies(pd.read_csv(path)).to_numpy(float),
    }
    race(f"Load a 50,000 × 20 CSV file {title}", who, contenders[who], rounds=5)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
def test_libsvm(race, data_dir, tmp_path, who):
    data, path = (
        datasets.load(data_dir / "multilabel" / "bibtex.arff"),
        str(tmp_path / "bibtex.svm"),
    )
    dump_svmlight_file(data.X, data.Y, path, multilabel=True)
    contenders = {
        "objadapt": lambda: datasets.load(path),
        "scikit-learn": lambda: load_svmlight_file(path, multilabel=True),
    }
    race("Load bibtex as a LIBSVM file", who, contenders[who], rounds=5)
