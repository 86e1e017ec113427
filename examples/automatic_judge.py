"""Tune a text generator's settings by a judge that leans to one side, times out and rambles.

Replace `ask_model` by a call to your language model. The one here is a simulation that likes
varied words, and has those three faults.
"""

import numpy as np

import objadapt as oa

WORDS = np.array("the sea wind a grey boat turns slowly under rain and salt light".split())  # noqa: SIM905
rng = np.random.default_rng(0)


def generate(params):
    """Sample a text. A real job would train or prompt a model here."""
    counts, text = np.zeros(len(WORDS)), []
    for _ in range(20):
        logits = (-np.arange(len(WORDS)) - params["repeat_penalty"] * counts) / params[
            "temperature"
        ]
        counts[word := np.argmax(logits + rng.gumbel(size=len(WORDS)))] += 1
        text.append(WORDS[word])
    return " ".join(text)


def ask_model(prompt):
    if rng.random() < 0.15:
        raise TimeoutError("no reply in time")
    if rng.random() < 0.05:
        return "Both have their merits."
    first, second = (len(set(line.split())) for line in prompt.splitlines()[1:])
    return "A" if first - second + 1.5 + rng.logistic() > 0 else "B"


def prefer(a, b):
    reply = ask_model(f"Which text is more varied? Reply with A or B alone.\nA: {a}\nB: {b}")
    return {"A": "a", "B": "b"}.get(reply.strip(), "skip")


domain = oa.Box({"temperature": (0.05, 2), "repeat_penalty": (0.01, 3)}, log=True)
careful = {"both_orders": True, "retries": 5, "answers_per_run": 3}
result = oa.tune(generate, prefer, domain, n_runs=20, named=True, random_state=0, **careful)
print(result.tuner.summary(), result.model, sep="\n\n")
