"""One question and one answer, without the judge's time."""

import time

import numpy as np
import pytest
from dl2m_peer import NumpyDL2M
from quality import judges
from quality.trainings import TrainingProblem
from scipy.special import expit
from stopwatch import CLOCK, counting_only

import objadapt as oa

pytestmark = pytest.mark.benchmark(timer=CLOCK)


def round_seconds(sampler, k, rounds):
    rng = np.random.default_rng(0)
    truth, spent = np.ones(k) / k**0.5, 0.0
    for _ in range(10):  # long moves bring θ to the ball's edge, where the projection works
        sampler.tell(truth, -truth, 1)
    for _ in range(rounds):
        t0 = time.perf_counter()
        a, b = sampler.ask()
        t1 = time.perf_counter()
        outcome = 1 if rng.random() < expit(100 * (a - b) @ truth) else -1
        t2 = time.perf_counter()
        sampler.tell(a, b, outcome)
        spent += time.perf_counter() - t2 + t1 - t0
    return spent


@pytest.mark.parametrize(("k", "rounds"), [(10, 2000), (100, 500), (400, 50)])
@pytest.mark.parametrize("who", ["objadapt", "NumPy"])
def test_dl2m(race, who, k, rounds):
    def job():
        ours = who == "objadapt"
        sampler = oa.DL2M(oa.Sphere(k), c=0.1, random_state=0) if ours else NumpyDL2M(k, 0.1)
        return round_seconds(sampler, k, rounds)

    assert race(f"DL2M ask + tell, K = {k}", who, counting_only(job), rounds=5, per=rounds) > 0


def tuner_seconds(first, last):
    """The time of `tell` plus the next `ask`, summed over answers `first` to `last`."""
    judge, spent = judges.quadratic(5, 0), 0.0
    tuner = oa.Tuner(judge.domain, random_state=0)
    duel = tuner.ask()
    for answer in range(1, last + 1):
        winner = "a" if judge(duel.a.weights, duel.b.weights) > 0 else "b"
        began = time.perf_counter()
        tuner.tell(duel, winner)
        duel = tuner.ask()
        spent += (time.perf_counter() - began) * (answer >= first)
    return spent


def botorch_seconds(first, last):
    """PairwiseGP refitted to the same duels, and EUBO against the incumbent."""
    import torch
    from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import PairwiseGP, PairwiseLaplaceMarginalLogLikelihood
    from botorch.optim import optimize_acqf

    torch.set_num_threads(1)
    torch.manual_seed(0)
    judge, spent = judges.quadratic(5, 0), 0.0
    sampler = oa.PreferenceGP(judge.domain, random_state=0)
    arms, comparisons = {}, []
    for answer in range(1, last + 1):
        a, b = sampler.ask()
        sampler.tell(a, b, outcome := judge(a, b))
        comparisons.append([arms.setdefault(tuple(w / 2), len(arms)) for w in (a, b)][::outcome])
        if answer >= first:
            began = time.perf_counter()
            X = torch.tensor(list(arms), dtype=torch.float64)
            model = PairwiseGP(X, torch.tensor(comparisons))
            fit_gpytorch_mll(PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model))
            best = X[model.posterior(X).mean.argmax()][None]
            gain = AnalyticExpectedUtilityOfBestOption(pref_model=model, previous_winner=best)
            cube = torch.tensor([[0.0] * 5, [1.0] * 5], dtype=torch.float64)
            optimize_acqf(gain, cube, q=1, num_restarts=3, raw_samples=512)
            spent += time.perf_counter() - began
    return spent


@pytest.mark.parametrize("who", ["objadapt", "BoTorch"])
def test_tuner_step(race, who):
    pytest.importorskip(who.lower())
    seconds, rounds = (tuner_seconds, 9) if who == "objadapt" else (botorch_seconds, 3)
    job = "Tuner tell + ask with PreferenceGP, K = 5, answers 36 to 45"
    assert race(job, who, counting_only(lambda: seconds(36, 45)), rounds=rounds, per=10) > 0


@pytest.mark.parametrize("n_answers", [300, 3000])
def test_tuner_step_in_a_long_study(race, n_answers):
    judge = judges.quadratic(5, 0)
    tuner = oa.Tuner(judge.domain, random_state=0)
    arms = [tuner.add(w) for w in judge.domain.sample(np.random.default_rng(0), n_answers)]

    def answer(duel):
        tuner.tell(duel, "a" if judge(duel.a.weights, duel.b.weights) > 0 else "b")

    for pair in zip(arms[1:], arms, strict=False):
        answer(tuner.ask(pair=pair))
    answer(tuner.ask())
    job = f"Tuner tell + ask with PreferenceGP, K = 5, {n_answers:,} runs and answers"
    race(job, "objadapt", lambda: answer(tuner.ask()), rounds=9)
    assert len(tuner.history) > n_answers


def numbers_seconds(who, problem, first, last):
    """The time of a suggestion and its report, summed over runs `first` to `last`."""
    domain, rng, spent = oa.Box(problem.bounds, log=True), np.random.default_rng(0), 0.0
    if who == "objadapt":
        tuner = oa.Tuner(domain, direction="minimize", random_state=0)
    else:
        optuna = pytest.importorskip("optuna")
        sampler = getattr(optuna.samplers, who.removeprefix("Optuna "))(seed=0)
        study = optuna.create_study(sampler=sampler)
    for run in range(1, last + 1):
        began = time.perf_counter()
        if who == "objadapt":
            params = (arm := tuner.suggest()).params
        else:
            trial = study.ask()
            params = {n: trial.suggest_float(n, *b, log=True) for n, b in problem.bounds.items()}
        paused = time.perf_counter()
        error = np.log(problem.run(domain.checked(params), rng=rng))
        began += time.perf_counter() - paused
        tuner.report(arm, error) if who == "objadapt" else study.tell(trial, error)
        spent += (time.perf_counter() - began) * (run >= first)
    return spent


@pytest.mark.parametrize("who", ["objadapt", "Optuna GPSampler", "Optuna TPESampler"])
def test_suggestion_from_numbers(race, data_dir, who):
    if who.endswith("GPSampler"):
        pytest.importorskip("torch").set_num_threads(1)
    problem = TrainingProblem("pinn", data_dir / "runs")
    job = "Tuner suggest + report, on the runs of a real training, runs 36 to 45"
    timed = counting_only(lambda: numbers_seconds(who, problem, 36, 45))
    assert race(job, who, timed, rounds=5, per=10) > 0
