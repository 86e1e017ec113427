import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import objadapt as oa
from objadapt.cli import main
from objadapt.experiments import logistic, methods
from objadapt.experiments.logistic import one_vs_rest, tuned_logistic
from objadapt.experiments.protocol import TABLE_MEASURES, load_set, split_rows
from objadapt.experiments.table1 import PAPER_METHODS, Cell, paper_figures, table2


def toy(seed=0):
    return make_multilabel_classification(100, 12, n_classes=4, random_state=seed)


def write_arff(path, X, Y):
    names = [f"y{j} {{0,1}}" for j in range(4)] + [f"x{j} numeric" for j in range(12)]
    head = ["@relation 'toy: -C 4'", *(f"@attribute {name}" for name in names), "@data"]
    np.savetxt(path, np.c_[Y, X], "%d", ",", header="\n".join(head), comments="")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_arff("emotions.arff", *toy())

    def run(*options, code=0):
        start = ["reproduce", "table1", "--data", ".", "--sets", "emotions", "--splits", "2"]
        assert main([*start, "--methods", "limo,ADAPT-hypo", *options]) == code
        return capsys.readouterr()

    return run


def test_the_split_is_three_to_one_to_one():
    rows = np.arange(593)
    split, order = split_rows(rows, -rows, 3), np.random.default_rng(3).permutation(593)
    assert [len(part) for part in split[::2]] == [355, 119, 119]
    assert_array_equal(np.concatenate(split[::2]), order)
    assert_array_equal(np.concatenate(split[1::2]), -order)


def test_the_papers_table_1_gives_its_table_2():
    cells = [Cell(*key, *figures[:2], *figures) for key, figures in paper_figures().items()]
    ranks = {rank.method: rank for rank in table2(cells)}
    # On emotions the paper ranks the one-errors .500 and .509 the wrong way round.
    differences = [24 * (ranks[m].rank - ranks[m].paper_rank) for m in PAPER_METHODS]
    assert_allclose(differences, [-1, 1, 0, 0, 0, 0], atol=1e-9)
    assert_allclose(
        [ranks[m].paper_rank for m in PAPER_METHODS], [5.71, 4.21, 3.67, 2.83, 2.42, 1.58], 0, 0.005
    )


def test_adapt_obj_matches_the_paper_on_emotions(data_dir):
    X, Y = load_set("emotions", data_dir)
    results = [methods.METHODS["ADAPT-obj"](split_rows(X, Y, seed), seed) for seed in range(10)]
    for name in ("ranking_loss", "average_precision"):
        expected = paper_figures()["emotions", "ADAPT-obj", name][0]
        assert np.mean([values[name] for values in results]) == pytest.approx(expected, abs=0.02)


def test_every_method_runs_and_learns(command, monkeypatch):
    monkeypatch.setattr(methods, "N_DUELS", 3)
    result = json.loads(command("--methods", *methods.METHODS, "--splits", "1", "--json").out)
    losses = {c["method"]: c for c in result["table1"] if c["measure"] == "ranking_loss"}
    assert list(losses) == [rank["method"] for rank in result["table2"]] == list(methods.METHODS)
    assert len(result["table1"]) == 8 * 4
    assert all(cell["mean"] < 0.45 for cell in losses.values())
    assert (losses["LIMO"]["paper_mean"], losses["default"]["paper_mean"]) == (0.299, None)


def test_the_printed_table_has_our_mean_beside_the_papers(command):
    values = []
    for seed in range(2):
        split = split_rows(*toy(), seed)
        model = oa.LIMO(random_state=seed).fit(split.X_train, split.Y_train)
        values.append(oa.metrics.ranking_loss(split.Y_test, model.decision_function(split.X_test)))
    row = next(line for line in command().out.splitlines() if line.startswith("emotions"))
    mean, std = f"{np.mean(values):.3f}", f"{np.std(values, ddof=1):.3f}"
    assert row.split()[:6] == ["emotions", "LIMO", mean, "±", std, "0.299"]


def test_an_interrupted_run_resumes(command, monkeypatch, tmp_path):
    whole = command("--out", "whole.jsonl").out
    seeds, real = [], methods.METHODS["LIMO"]

    def interrupted_once(split, seed):
        seeds.append(seed)
        if seeds == [0, 1]:
            raise KeyboardInterrupt
        return real(split, seed)

    monkeypatch.setitem(methods.METHODS, "LIMO", interrupted_once)
    command(code=130)
    with (tmp_path / "table1.jsonl").open("a") as log:
        log.write('{"set": "emot')  # as after a crash
    resumed = command()
    assert "2 of 4 results" in resumed.err
    assert resumed.out == command().out == whole
    assert seeds == [0, 1, 1]
    command("--fresh")
    assert seeds[3:] == [0, 1]


def test_results_on_other_data_are_not_reused(command):
    before = command().out
    write_arff("emotions.arff", *toy(1))
    assert command().out != before


def test_processes_give_the_same_table(command):
    assert command("--jobs", "2", "--json").out == command("--fresh", "--json").out


def test_a_dask_cluster_gives_the_same_table(command, distributed):
    with distributed.LocalCluster(
        n_workers=2,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        remote = command("--scheduler", cluster.scheduler_address, "--json").out
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 4
    assert remote == command("--fresh", "--json").out


def test_without_a_folder_the_set_is_fetched(monkeypatch, tmp_path):
    write_arff(tmp_path / "enron.arff", *toy())
    monkeypatch.setattr(
        oa.datasets, "fetch", lambda name, **_: oa.datasets.load(tmp_path / f"{name}.arff")
    )
    assert_array_equal(load_set("enron")[1], toy()[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--methods", "lime"], "--methods takes"),
        (["--sets", "bibtex"], "no bibtex.arff"),
        (["--splits", "0"], "--splits"),
        (["--jobs", "0"], "--jobs"),
        (["--out", "emotions.arff"], "line 1: this is not a result"),
        (["--out", "no/log"], "No such file"),
    ],
)
def test_bad_options_give_one_line(command, options, message):
    (line,) = command(*options, code=2).err.splitlines()
    assert message in line


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("without", [set(), {"intercept_scaling"}])
def test_the_peer_minimises_one_objective_with_liblinear_or_not(monkeypatch, container, without):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    y, rows = 1.0 * (X[:, 0] + rng.normal(size=100) > 1), np.c_[X, np.full(100, 2)]

    def objective(w):
        return w @ w / 2 + 0.1 * np.logaddexp(0, (1 - 2 * y) * (rows @ w)).sum()

    monkeypatch.setattr(logistic, "_PARAMETERS", logistic._PARAMETERS - without)
    coef, intercept = one_vs_rest(container(X), y[:, None], C=0.1, intercept_scaling=2)
    best = optimize.minimize(objective, np.zeros(5)).x
    assert_allclose(np.append(coef, intercept / 2), best, atol=3e-3)


def test_the_peer_is_scikit_learns_one_vs_rest():
    X, Y = toy()
    peer = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-3)).fit(X, Y)
    coef, intercept = one_vs_rest(X, np.c_[Y, np.zeros(100), np.ones(100)])
    scores = X @ coef + intercept
    assert_allclose(scores[:, :4], peer.decision_function(X))
    assert (scores.argmin(axis=1) == 4).all()
    assert (scores.argmax(axis=1) == 5).all()


def test_the_peer_is_tuned_on_validation_rows_only():
    split, names = split_rows(*toy(), 0), [*TABLE_MEASURES, "micro_f1"]
    honest = tuned_logistic(split, names)
    flipped = tuned_logistic(split._replace(Y_test=1 - split.Y_test), ["ranking_loss"])
    assert honest["ranking_loss"] + flipped["ranking_loss"] == pytest.approx(1)
    assert honest["ranking_loss"] < 0.3
    assert honest["micro_f1"] > 0.6
