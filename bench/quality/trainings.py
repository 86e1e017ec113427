"""Tuning problems made from real training runs.

Each table in runs/ holds 416 trainings of one small model: its loss weights, and its error on
new data. A Gaussian process through the log errors stands in for training again, and a run's luck
is a real leave-one-out residual from a nearby row. Lower is better.
"""

import json
import os
from pathlib import Path

import numpy as np

TABLES = Path(os.environ.get("OBJADAPT_DATA", ".")) / "runs"
NAMES = ("pinn", "sarcos", "denoise", "medical")


def _matern(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    r = np.sqrt(5 * ((A[:, None] - B[None]) ** 2).sum(axis=2))
    return (1 + r + r * r / 3) * np.exp(-r)


class TrainingProblem:
    """`bounds` are log ranges by name. Weights are arrays in that order.

    `random` is the mean regret of random search after 20 and 40 runs, over 400 seeds.
    """

    def __init__(self, name: str, folder: Path = TABLES) -> None:
        facts = json.loads((folder / "problems.json").read_text())[name]
        table = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
        self.bounds = {key: tuple(ends) for key, ends in facts["bounds"].items()}
        self.random = np.array(facts["random"])
        self._ends = np.array(list(self.bounds.values())).T
        self._lengths, self._lowest = np.array(facts["lengths"]), facts["lowest"]
        self._points, logs = self._scaled(table[:, :-1]), np.log(table[:, -1])
        kernel = _matern(self._points, self._points) + facts["nugget"] * np.eye(len(logs))
        inverse = np.linalg.inv(kernel)
        self._mean, self._alpha = logs.mean(), inverse @ (logs - logs.mean())
        self._luck = self._alpha / np.diag(inverse) * facts["seed_matters"]

    def start(self, seed: int) -> np.ndarray:
        """The user's first guess: the centre for an even seed, and anywhere for an odd one."""
        k, (low, high) = len(self.bounds), self._ends
        place = np.random.default_rng([seed, 1]).random(k) if seed % 2 else np.full(k, 0.5)
        return np.clip(low * (high / low) ** place, low, high)

    def run(self, weights: np.ndarray, rng: np.random.Generator) -> float:
        """Train once, and return the error. Call it once an arm: the run keeps its luck."""
        distances = ((self._points - self._scaled(weights)) ** 2).sum(axis=1)
        luck = self._luck[rng.choice(np.argsort(distances, kind="stable")[:20])]
        return float(np.exp(self._expected(weights) + luck))

    def regret(self, weights: np.ndarray) -> float:
        """The expected log error at these weights, less that at the best weights."""
        return self._expected(weights) - self._lowest

    def _expected(self, weights: np.ndarray) -> float:
        kernel = _matern(self._scaled(weights)[None], self._points)[0]
        return float(kernel @ self._alpha + self._mean)

    def _scaled(self, weights: np.ndarray) -> np.ndarray:
        low, high = self._ends
        return np.log(np.asarray(weights) / low) / np.log(high / low) / self._lengths
