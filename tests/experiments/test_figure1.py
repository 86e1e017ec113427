import json

import numpy as np
import pytest

import objadapt as oa
from objadapt.cli import main
from objadapt.experiments.figure1 import PANELS, draw, final_regret, simulate

SHORT = ["reproduce", "figure1", "--seeds", "2", "--rounds", "30"]


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("panel", PANELS[:2])
def test_the_median_final_regret_at_k_10(panel):
    assert (panel.k, panel.n_rounds) == (10, 200)
    regrets = np.array([simulate(panel.dl2m, 200, seed) for seed in range(40)])
    assert regrets.min() >= 0
    assert np.median(final_regret(regrets)) <= 0.08


def test_any_sampler_can_be_simulated():
    def regret(kind):
        runs = [simulate(lambda s: kind(oa.Sphere(5), random_state=s), 100, s) for s in range(9)]
        return np.median(final_regret(np.array(runs)))

    assert regret(oa.LinearThompson) < 0.1 < regret(oa.RandomChallenger)


def test_the_command_prints_json_and_writes_a_picture(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    assert main([*SHORT, "--json", "--panels", "be"]) == 0
    first, second = json.loads(capsys.readouterr().out)["panels"]
    assert (first["k"], second["k"], second["c"], second["rounds"]) == (10, 100, 0.05, 30)
    runs = np.array([simulate(PANELS[1].dl2m, 30, seed) for seed in range(2)])
    assert first["median_final_regret"] == pytest.approx(np.median(final_regret(runs)))
    assert (tmp_path / "figure1.png").read_bytes().startswith(b"\x89PNG")


def test_the_picture_has_the_papers_six_panels():
    pytest.importorskip("matplotlib")
    titles = [ax.get_title() for ax in draw(PANELS, [np.ones((2, 5))] * 6).axes]
    settings = [(k, c) for k in (10, 100) for c in (0.1, 0.05, 0.01)]
    assert [title[4:] for title in titles] == [f"K = {k}, c = {c}" for k, c in settings]


def test_without_matplotlib_it_prints_the_table_and_the_cure(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("objadapt.cli._reproduce.find_spec", lambda name: None)
    assert main(SHORT) == 0
    out, err = capsys.readouterr()
    assert [line[0] for line in out.splitlines()[-6:]] == list("abcdef")
    assert "objadapt[plot]" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "option", [["--seeds", "0"], ["--panels", "z"], ["--out", "a.txt"], ["--out", "no/a.png"]]
)
def test_bad_options_give_one_line(option, capsys):
    pytest.importorskip("matplotlib")
    assert main([*SHORT, *option]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert option[0] in line
