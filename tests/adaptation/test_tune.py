import pickle
import weakref

import numpy as np
import pytest

import objadapt as oa

BOX = oa.Box({"x": (0, 1), "y": (0, 1)})


class Model:
    def __init__(self, weights):
        self.weights = weights
        self.loss = ((weights - 0.7) ** 2).sum()


def better(a, b):
    return a.loss < b.loss


@pytest.mark.parametrize("sampler", ["gp", "dl2m", "linear", "random"])
def test_the_result_belongs_to_the_best_arm_and_few_models_are_kept(sampler):
    alive, counts = weakref.WeakSet(), []

    def train(weights):
        alive.add(model := Model(weights))
        counts.append(len(alive))
        return model

    result = oa.tune(train, better, BOX, n_duels=25, sampler=sampler, random_state=0)
    best = result.tuner.best()
    assert len(result.tuner.history) == 25
    assert result.params == best.params
    assert result.weights.tolist() == result.model.weights.tolist() == best.weights.tolist()
    assert max(counts) <= 5
    assert len(counts) <= 27
    assert list(alive) == [result.model]
    assert not result.interrupted
    assert pickle.loads(pickle.dumps(result)).model.loss == result.model.loss


def test_the_default_sampler_comes_close():
    assert oa.tune(Model, better, BOX, random_state=0).model.loss < 0.005


@pytest.mark.parametrize(
    ("value", "answer"),
    [(True, "a"), (np.False_, "b"), (None, "tie"), ("a", "a"), ("b", "b"), ("tie", "tie")],
)
def test_what_prefer_may_return(value, answer):
    assert oa.tune(Model, lambda a, b: value, BOX, n_duels=1).tuner.history[0]["answer"] == answer


@pytest.mark.parametrize("value", [1, 0, -1, 0.5, np.int64(1), "A", np.array([True, False])])
def test_what_prefer_may_not_return(value):
    with pytest.raises(TypeError, match="prefer must return"):
        oa.tune(Model, lambda a, b: value, BOX)


def test_failed_arms_are_marked_and_replaced():
    def train(weights):
        if weights[0] <= 0.5:  # the start too
            raise RuntimeError("diverged")
        return Model(weights)

    with pytest.warns(UserWarning, match="RuntimeError: diverged") as caught:
        result = oa.tune(train, better, BOX, n_duels=10, sampler="random", random_state=2)
    tuner = result.tuner
    assert tuner.failed_arms == [arm for arm in tuner.arms if arm.weights[0] <= 0.5]
    assert len(caught) == len(tuner.failed_arms)
    assert len(tuner.history) == 10


def test_a_broken_trainer_raises_after_three_arms_and_spares_the_best(tmp_path):
    calls = []

    def broken(weights):
        calls.append(weights)
        raise KeyError("typo")

    with pytest.raises(KeyError, match="typo"):
        oa.tune(broken, better, BOX)
    assert len(calls) == 3
    path = tmp_path / "s.db"
    best = oa.tune(Model, better, BOX, n_duels=5, path=path).tuner.best()
    with pytest.raises(KeyError, match="typo"):
        oa.tune(broken, better, BOX, path=path)
    assert oa.Tuner.open(path).best() == best


def test_a_trainer_that_breaks_later_ends_the_loop_with_the_best_so_far():
    fuel = iter(range(4))
    with pytest.warns(UserWarning, match="failed") as caught:
        result = oa.tune(lambda w: next(fuel), lambda a, b: a > b, BOX, sampler="random")
    assert "stopped after 3 answers" in str(caught[-1].message)
    assert result.model == 3


@pytest.mark.parametrize("on_disk", [False, True])
def test_ctrl_c_keeps_every_answer_and_the_same_call_finishes(tmp_path, on_disk):
    options = {"n_duels": 8, "random_state": 0, "path": tmp_path / "s.db" if on_disk else None}
    fuel = [*range(5)]

    def impatient(a, b):
        if not fuel:
            raise KeyboardInterrupt
        fuel.pop()
        return better(a, b)

    with pytest.warns(UserWarning, match="interrupted after 5 answers"):
        result = oa.tune(Model, impatient, BOX, **options)
    straight = oa.tune(Model, better, BOX, n_duels=8, random_state=0).tuner.history
    assert result.interrupted
    assert result.tuner.history == straight[:5]
    assert result.model.weights.tolist() == result.weights.tolist()
    assert oa.tune(Model, better, BOX, **options).tuner.history == straight


def test_after_ctrl_c_nothing_is_trained_until_the_model_is_asked_for():
    calls = []

    def train(weights):
        calls.append(weights)
        if len(calls) == 1:
            raise KeyboardInterrupt
        return "model"

    with pytest.warns(UserWarning, match="interrupted"):
        result = oa.tune(train, better, BOX)
    assert len(calls) == 1
    assert result.model == "model"


def test_bad_arguments():
    with pytest.raises(TypeError, match="prefer must be a function"):
        oa.tune(Model, "ranking_loss", BOX)
    with pytest.raises(TypeError, match="n_duels"):
        oa.tune(Model, better, BOX, n_duels=2.5)
