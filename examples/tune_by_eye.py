"""Tune the three loss terms of a hand-written training loop, judged by you at the terminal.

The loop restores a noisy signal: a wave with two steps in it. Choose the drawing that is smooth
but keeps the steps sharp. To stop and go on later, give a file: python tune_by_eye.py study.db
"""

import sys
from functools import cache

import numpy as np

import objadapt as oa

time = np.linspace(0, 1, 150)
truth = np.sin(7 * time) + 1.5 * (time > 0.35) - 2.0 * (time > 0.7)
readings = truth + 0.3 * np.random.default_rng(0).standard_t(3, len(time))


@cache
def train(fit, jumps, bends):
    """Minimise  fit·Σ|x − reading| + jumps·Σ|x′| + bends·Σ(x″)²  by gradient descent with Adam."""
    x = readings.copy()
    mean, square = np.zeros_like(x), np.zeros_like(x)
    for rate in np.geomspace(0.05, 0.001, 300):
        gradient = fit * np.tanh(20 * (x - readings))  # tanh: a smooth sign
        gradient += jumps * np.convolve(np.tanh(20 * np.diff(x)), [-1, 1])
        gradient += bends * np.convolve(2 * np.diff(x, 2), [1, -2, 1])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        x -= rate * mean / (np.sqrt(square) + 1e-8)
    return x


def draw(title, arm, height=10):
    heights = np.interp(train(**arm.params)[::2], (-2, 2.5), (0, 3 * height - 1)).round()
    rows, marks = np.divmod(heights.astype(int), 3)
    print(title)
    for row in reversed(range(height)):
        print(
            "  |" + "".join("_-'"[m] if r == row else " " for r, m in zip(rows, marks, strict=True))
        )


domain = oa.Box({"fit": (0.1, 10), "jumps": (0.01, 10), "bends": (0.01, 100)}, log=True)
tuner = oa.Tuner(domain, path=sys.argv[1] if len(sys.argv) > 1 else None, random_state=0)

while len(tuner.history) < 20:
    duel = tuner.ask()
    draw("a", duel.a)
    draw("b", duel.b)
    try:
        answer = input("Which is better? a, b, tie, skip, undo or quit: ").strip().lower()
    except (EOFError, KeyboardInterrupt):
        break
    if answer == "quit":
        break
    if answer == "undo" and tuner.history:
        tuner.undo()
    elif answer in ("a", "b", "tie", "skip"):
        tuner.tell(duel, answer)

best = tuner.best()
draw(f"\nThe best after {len(tuner.history)} answers", best)
print(", ".join(f"{name} {weight:.3g}" for name, weight in best.params.items()))
