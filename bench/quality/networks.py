"""`adapt` beside training from scratch, on two small PyTorch trainings.

python bench/quality/networks.py [FIRST_SEED LAST_SEED]

Every design gets the steps of ten trainings. A cell is the geometric mean of the final error.
"""

import math
import os
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

import objadapt as oa


class NetworkProblem:
    """`bounds` are log ranges by name, and `steps` is the length of one ordinary training."""

    bounds: dict[str, tuple[float, float]]
    sizes: tuple[int, ...]
    steps: int
    rate = 2e-2

    def __init__(self, seed: int) -> None:
        rng = torch.Generator().manual_seed(seed)
        self._first = []
        for n_in, n_out in pairwise(self.sizes):
            self._first.append(torch.randn(n_in, n_out, generator=rng) / math.sqrt(n_in))
            self._first.append(0.3 * torch.randn(n_out, generator=rng))

    def train(self, params: dict[str, float], state: list | None, steps: int) -> list:
        """Run Adam from `state`, or from the seed's start if it is None. Return a new state."""
        net = [tensor.clone().requires_grad_() for tensor in state or self._first]
        peak = self.rate if state is None else self.rate / 2
        adam = torch.optim.Adam(net, betas=(0.9, 0.99), fused=True)
        for step in range(1, steps + 1):
            decay = (1 + math.cos(math.pi * step / (steps + 1))) / 2
            adam.param_groups[0]["lr"] = peak * min(1, step / 10) * decay
            main, terms = self.losses(net)
            adam.zero_grad()
            (
                main
                + sum(params[name] * term for name, term in zip(self.bounds, terms, strict=True))
            ).backward()
            adam.step()
        return [tensor.detach() for tensor in net]

    @staticmethod
    def forward(net: list, x: torch.Tensor) -> torch.Tensor:
        for W, b in zip(net[:-2:2], net[1:-2:2], strict=True):
            x = torch.tanh(x @ W + b)
        return x @ net[-2] + net[-1]


class Pinn(NetworkProblem):
    """u_t + u_x = 0.05 u_xx, with 16 noisy sensors. Points are (x, s), with t = (s + 1)/2."""

    bounds: ClassVar = {
        "boundary": (1e-3, 1e3),
        "initial": (1e-3, 1e3),
        "data": (1e-3, 1e3),
        "decay": (1e-8, 1e-2),
    }
    sizes, steps = (2, 16, 16, 1), 400

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        rng, line, ones = (
            torch.Generator().manual_seed(0),
            torch.linspace(-1, 1, 16),
            torch.ones(16),
        )
        walls = torch.stack(
            [torch.cat([ones[:8], -ones[:8]]), torch.linspace(-1, 1, 8).repeat(2)], 1
        )
        sensors = torch.rand(16, 2, generator=rng) * 2 - 1
        self.inside = torch.quasirandom.SobolEngine(2, True, 0).draw(64) * 2 - 1
        self.known = torch.cat([walls, torch.stack([line, -ones], 1), sensors])
        self.values = self.exact(self.known)
        self.values[32:] += 0.2 * torch.randn(16, generator=rng)

    @staticmethod
    def exact(points: torch.Tensor) -> torch.Tensor:
        t = (points[:, 1] + 1) / 2
        return torch.exp(-0.05 * math.pi**2 * t) * torch.sin(math.pi * (points[:, 0] - t))

    def losses(self, net: list) -> tuple:
        W1, b1, W2, b2, W3, _ = net
        h = torch.tanh(self.inside @ W1 + b1)  # derivatives by hand, which is quicker than autograd
        slope, by_x, by_t = 1 - h * h, W1[0], 2 * W1[1]
        first, whole = (slope * by_x) @ W2, (slope * (by_t + by_x + 0.1 * h * by_x**2)) @ W2
        h = torch.tanh(h @ W2 + b2)
        residual = ((1 - h * h) * (whole + 0.1 * h * first**2)) @ W3
        misfits = (self.forward(net, self.known)[:, 0] - self.values).square().view(3, 16).mean(1)
        return residual.square().mean(), [*misfits, sum(t.square().sum() for t in net)]

    def error(self, state: list) -> float:
        grid = torch.cartesian_prod(*[torch.linspace(-1, 1, 24)] * 2)
        truth = self.exact(grid)
        return float((self.forward(state, grid)[:, 0] - truth).norm() / truth.norm())


class Sarcos(NetworkProblem):
    """Torque 1 of a robot arm from 24 labels, helped by the other six torques, which have 192."""

    bounds: ClassVar = {
        "t23": (1e-3, 1e2),
        "t47": (1e-3, 1e2),
        "t56": (1e-3, 1e2),
        "decay": (1e-6, 0.1),
        "head": (1e-4, 10),
    }
    sizes, steps = (21, 24, 7), 200

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        rows = np.loadtxt(
            Path(os.environ["OBJADAPT_DATA"]) / "multitask/sarcos_test.csv",
            delimiter=",",
            skiprows=1,
        )
        rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
        rows = torch.tensor(rows[np.random.default_rng(0).permutation(len(rows))]).float()
        self.seen, self.held_out = rows[:192], rows[192:1192]

    def losses(self, net: list) -> tuple:
        squares = (self.forward(net, self.seen[:, :21]) - self.seen[:, 21:]).square()
        others = squares.mean(0)[[1, 2, 3, 6, 4, 5]].view(3, 2).mean(1)
        return squares[:24, 0].mean(), [
            *others,
            sum(t.square().sum() for t in net),
            net[2][:, 0].abs().sum(),
        ]

    def error(self, state: list) -> float:
        misses = self.forward(state, self.held_out[:, :21])[:, 0] - self.held_out[:, 21]
        return float(misses.square().mean().sqrt())


def from_scratch(problem, domain, seed):
    train = partial(problem.train, state=None, steps=problem.steps)
    options = {"minimize": problem.error, "n_runs": 10, "named": True, "random_state": seed}
    return oa.tune(train, domain=domain, **options).model


def adapted(problem, domain, seed, mode):
    steps = {"warmup": problem.steps, "steps": problem.steps // 4, "budget": 10 * problem.steps}
    options = {"minimize": problem.error, "mode": mode, "random_state": seed}
    return oa.adapt(problem.train, domain, **steps, **options).model


DESIGNS = {
    "tune, ten runs": from_scratch,
    "trunk": partial(adapted, mode="trunk"),
    "fork": partial(adapted, mode="fork"),
}


def final_error(kind, design, seed):
    problem = kind(seed)
    return problem.error(design(problem, oa.Box(problem.bounds, log=True), seed))


if __name__ == "__main__":
    torch.set_num_threads(1)
    first, last = map(int, sys.argv[1:] or (0, 9))
    print("| design | Pinn | Sarcos |\n|---|--:|--:|")
    for name, design in DESIGNS.items():
        errors = [
            [final_error(k, design, s) for s in range(first, last + 1)] for k in (Pinn, Sarcos)
        ]
        pinn, sarcos = np.exp(np.log(errors).mean(axis=1))
        print(f"| {name} | {pinn:.4f} | {sarcos:.3f} |", flush=True)
