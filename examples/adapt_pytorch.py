"""Adapt a physics-informed network's loss weights while it trains, with no run from scratch.

The network solves u″ = −9u with u(0) = 0 and u′(0) = 3. Its loss has three terms, and the error on
a few measured points says which of two networks is better.
"""

import torch
from torch import nn

import objadapt as oa

torch.manual_seed(0)
grid = torch.linspace(0, 2, 41)[:, None]
measured = torch.rand(10, 1) * 2


def train(params, state, steps):
    if state is None:
        net = nn.Sequential(nn.Linear(1, 24), nn.Tanh(), nn.Linear(24, 1))
        state = net, torch.optim.Adam(net.parameters(), lr=0.02)
    net, optimizer = state  # copied together, so the optimizer's moments go along
    for _ in range(steps):
        u = net(grid)[:, 0]
        slope = u.diff() / 0.05
        loss = (slope.diff() / 0.05 + 9 * u[1:-1]).square().mean()
        loss += params["value"] * u[0] ** 2 + params["slope"] * (slope[0] - 3) ** 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return state


def error(state):
    return (state[0](measured) - torch.sin(3 * measured)).abs().mean().item()


domain = oa.Box({"value": (0.01, 1000), "slope": (0.01, 1000)}, log=True)
guess = {"value": 0.1, "slope": 0.1}
result = oa.adapt(
    train, domain, warmup=200, steps=100, budget=2000, minimize=error, start=guess, random_state=0
)
for first, params in result.schedule:
    print(f"from step {first:4}: value {params['value']:7.3g}, slope {params['slope']:7.3g}")
print(f"error: {error(result.model):.3f}")
print(f"with the first guess, for the whole budget: {error(train(guess, None, 2000)):.3f}")
