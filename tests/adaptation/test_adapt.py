import threading

import numpy as np
import pytest

import objadapt as oa

BOX = oa.Box({"rate": (0.001, 0.1)}, log=True)
STEPS = {"warmup": 8, "steps": 2, "budget": 50}
JUDGES = [{"minimize": lambda s: s["loss"]}, {"prefer": lambda a, b: a["loss"] < b["loss"]}]


class Trainer:
    """Changes its state in place, as a real one does, and keeps the rate of each step in it."""

    def __init__(self, stop_at=None):
        self.spent, self.stop_at = 0, stop_at

    def __call__(self, params, state, steps):
        if self.stop_at is not None and self.spent >= self.stop_at:
            raise KeyboardInterrupt
        self.spent += steps
        state = state or {"loss": 1.0, "rates": []}
        state["loss"] *= (1 - params["rate"]) ** steps
        state["rates"] += [params["rate"]] * steps
        return state


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("mode", ["fork", "trunk"])
def test_the_schedule_is_how_the_model_was_trained_within_the_budget(mode, judge):
    result = oa.adapt(train := Trainer(), BOX, mode=mode, random_state=0, **STEPS, **judge)
    assert 46 < train.spent <= 50
    firsts, params = zip(*result.schedule, strict=True)
    lengths = np.diff([*firsts, len(result.model["rates"])])
    assert np.repeat([p["rate"] for p in params], lengths).tolist() == result.model["rates"]
    assert (lengths[0], params[0]) == (8, result.tuner.arms[0].params)
    assert result.params == params[-1]
    assert result.params["rate"] > 0.05


@pytest.mark.parametrize("mode", ["fork", "trunk"])
@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.filterwarnings("ignore:.*trained again")
def test_the_same_call_finishes_an_interrupted_job(tmp_path, mode, has_checkpoint):
    options = {"mode": mode, "random_state": 0, **STEPS, **JUDGES[0]}
    whole = oa.adapt(Trainer(), BOX, **options)
    options |= {"path": tmp_path / "s.db", "checkpoint": tmp_path / "c" if has_checkpoint else None}
    with pytest.warns(UserWarning, match="interrupted"):
        assert oa.adapt(Trainer(stop_at=20), BOX, **options).interrupted
    resumed = oa.adapt(train := Trainer(), BOX, **options)
    assert resumed.tuner.history == whole.tuner.history
    assert resumed.params == whole.params
    if mode == "fork":
        assert resumed.model == whole.model
        assert train.spent == (28 if has_checkpoint else 28 + 14)


def test_what_cannot_be_resumed_is_said(tmp_path):
    options = {"path": tmp_path / "s.db", "checkpoint": tmp_path / "c", **STEPS, **JUDGES[0]}
    history = oa.adapt(Trainer(), BOX, **options).tuner.history
    with pytest.raises(ValueError, match=r"cannot resume .* budget is 20"):
        oa.adapt(Trainer(), BOX, **options | {"budget": 20})
    with pytest.raises(ValueError, match=r"cannot resume: .* other steps"):
        oa.adapt(Trainer(), BOX, **options | {"steps": 1})
    options["checkpoint"].write_bytes(b"cut")
    with pytest.raises(ValueError, match="no checkpoint that can be read"):
        oa.adapt(Trainer(), BOX, **options)
    assert oa.Tuner.open(options["path"]).history == history


@pytest.mark.parametrize("mode", ["fork", "trunk"])
def test_a_branch_that_diverges_is_dropped(mode):
    def train(params, loss, steps):
        return np.nan if params["rate"] > 0.02 else (loss or 1) * (1 - params["rate"]) ** steps

    with pytest.warns(UserWarning, match="not finite"):
        result = oa.adapt(train, BOX, minimize=float, mode=mode, random_state=0, **STEPS)
    assert result.model < 0.9


@pytest.mark.parametrize(
    ("train", "options", "error", "message"),
    [
        (Trainer(), {"budget": 11}, ValueError, "too small for one round"),
        (Trainer(), {"steps": 0}, ValueError, "steps"),
        (Trainer(), {"mode": "branch"}, ValueError, "mode"),
        (Trainer(), {"n_runs": 4}, ValueError, "for mode='trunk'"),
        (Trainer(), {"checkpoint": "c"}, ValueError, "give path="),
        (lambda *args: None, {}, TypeError, "must return the state"),
        (lambda *args: {"loss": 1, "lock": threading.Lock()}, {}, TypeError, "deep copy"),
        (lambda *args, one={"loss": 1}: one, {}, ValueError, "same object"),
    ],
)
def test_bad_input(train, options, error, message):
    with pytest.raises(error, match=message):
        oa.adapt(train, BOX, **STEPS | JUDGES[0] | options)
