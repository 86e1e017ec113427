import math
import pickle
import subprocess
import sys

import pytest

import objadapt as oa

optuna = pytest.importorskip("optuna")
optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def optimized(objective, n_trials, study=None, **options):
    study = study or optuna.create_study(sampler=oa.integrations.OptunaSampler(seed=0))
    study.optimize(objective, n_trials=n_trials, **options)
    return study


def mixed(trial):
    rate = trial.suggest_float("rate", 1e-5, 1, log=True)
    depth, kind = trial.suggest_int("depth", 1, 9), trial.suggest_categorical("kind", ["p", None])
    return (math.log10(rate) + 4) ** 2 + abs(depth - 7) + 2 * (kind == "p")


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_finds_a_float_an_integer_and_a_category(direction, sign):
    study = optuna.create_study(direction=direction, sampler=oa.integrations.OptunaSampler(seed=0))
    assert sign * optimized(lambda trial: sign * mixed(trial), 30, study).best_value < 0.2


def test_a_seed_repeats_and_a_pickle_goes_on():
    study = pickle.loads(pickle.dumps(optimized(mixed, 4)))
    ours, theirs = optimized(mixed, 4, study), optimized(mixed, 8)
    assert [each.params for each in ours.trials] == [each.params for each in theirs.trials]


def test_steps_are_kept():
    def objective(trial):
        x, n = trial.suggest_float("x", 0, 0.9, step=0.3), trial.suggest_int("n", 10, 50, step=20)
        assert trial.suggest_int("one", 2, 2) == 2
        return abs(x - 0.6) + abs(n - 50) + math.log(trial.suggest_int("m", 1, 4096, log=True))

    study = optimized(objective, 20)
    assert {round(each.params["x"], 9) for each in study.trials} <= {0, 0.3, 0.6, 0.9}
    assert {each.params["n"] for each in study.trials} <= {10, 30, 50}
    assert study.best_value < 1


@pytest.mark.parametrize("error", [optuna.TrialPruned, ArithmeticError])
def test_pruned_and_failed_trials_steer_the_search_away(error):
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.4:
            raise error
        return (x - 0.25) ** 2

    study = optimized(objective, 25, catch=ArithmeticError)
    assert study.best_value < 1e-3
    assert sum(each.value is None for each in study.trials) < 9


def test_an_enqueued_trial_is_run_and_learned_from():
    study = optuna.create_study(sampler=oa.integrations.OptunaSampler(seed=0))
    study.enqueue_trial({"rate": 1e-4, "depth": 7, "kind": None})
    study.enqueue_trial({"depth": 2})
    trials = optimized(mixed, 12, study).trials
    assert (trials[0].value, trials[1].params["depth"]) == (0, 2)
    assert sorted(each.value for each in trials)[5] < 3


def test_the_space_may_change_between_trials():
    def objective(trial):
        x = trial.suggest_float("x", *((0, 1) if trial.number < 8 else (0.5, 3)))
        if trial.suggest_categorical("kind", ["p", "q"]) == "p":
            return 1 + abs(x - 2)
        return abs(x - 2) + abs(trial.suggest_float("y", 0, 1) - 0.3)

    study = optimized(objective, 35)
    assert all(each.params["x"] >= 0.5 for each in study.trials[8:])
    assert study.best_value < 0.3


def test_running_trials_are_not_repeated():
    study = optimized(mixed, 5)
    running = [study.ask() for _ in range(4)]
    assert (
        len({trial.suggest_float("rate", 1e-5, 1, log=True) + mixed(trial) for trial in running})
        == 4
    )
    assert len({str(each.params) for each in optimized(mixed, 12, n_jobs=3).trials}) == 12


def test_several_objectives_are_refused():
    study = optuna.create_study(
        directions=["minimize"] * 2, sampler=oa.integrations.OptunaSampler()
    )
    with pytest.raises(ValueError, match="one objective"):
        optimized(lambda trial: (mixed(trial), 0), 1, study)


def test_only_the_module_itself_needs_optuna():
    script = "import sys; sys.modules['optuna'] = None; from objadapt import *; import objadapt"
    ran = subprocess.run(
        [sys.executable, "-c", f"{script}; objadapt.integrations"], capture_output=True
    )
    assert b"objadapt[optuna]" in ran.stderr.splitlines()[-1]
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
