"""What the models offer a search: `weight_trainer` and `task_ids`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import multitask as ref
from sklearn.base import clone

import objadapt as oa
from objadapt.multitask._moments import Moments

MIXTURE = oa.Mixture([None, oa.Isotropic(1.0), oa.Graph(ref.ADJACENCY)], [1, 1, 1])
CASE = ref.make_case("rows", n=80)
X, y, task = CASE.X, np.nansum(CASE.Y, axis=1), CASE.task
FULL = ref.make_case("complete", n=80).Y


def output(model, **ids):
    method = next(m for m in ("decision_function", "predict", "transform") if hasattr(model, m))
    return getattr(model, method)(X, **ids)


@pytest.mark.parametrize(
    ("model", "target", "ids"),
    [
        (oa.MultiTaskRidge(), y, {"task": task}),
        (oa.MultiTaskRidge(error_coupling=np.eye(4) + 1), FULL, {}),
        (oa.MultiTaskKernelRidge(fit_intercept="coupled"), FULL, {}),
        (oa.MultiTaskRidgeCV([0.1, 10], cv=2), y, {"task": task}),
        (oa.MultiTaskKernelRidgeCV([0.1, 10]), FULL, {}),
        (oa.MultiTaskSpectral(), FULL, {}),
        (oa.MultiTaskRegressor(), y, {"task": task}),
        (oa.MultiTaskClassifier(loss="logistic"), y > 2, {"task": task}),
        (oa.MultiTaskClassifier(), FULL > 2, {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_arm_equals_a_fresh_fit(model, target, ids):
    model = clone(model).set_params(coupling=clone(MIXTURE))
    train, arms = model.weight_trainer(X, target, CASE.weight, mode="refit", **ids), []
    for weights in ([1, 2, 3], [5, 0.1, 0], [1, 2, 3]):
        arms.append(train(np.array(weights), arms[-1] if arms else None))
    assert not hasattr(model, "tasks_")
    for arm in arms:
        fresh = clone(arm).fit(X, target, CASE.weight, **ids)
        assert vars(arm).keys() == vars(fresh).keys()
        assert getattr(arm, "n_iter_", 0) == getattr(fresh, "n_iter_", 0)
        assert_allclose(output(arm, **ids), output(fresh, **ids), rtol=0, atol=1e-12)
    assert not np.allclose(output(arms[0], **ids), output(arms[1], **ids))


def test_an_arm_of_a_completion_equals_a_fresh_fit():
    Y = ref.make_case("masked").Y
    arm = oa.MatrixCompletion(coupling=MIXTURE).weight_trainer(Y, None)([1, 5, 2], None)
    assert_array_equal(arm.transform(Y), clone(arm).fit_transform(Y))
    assert arm.coupling.weights == [1, 5, 2]


@pytest.mark.parametrize("base", [oa.MultiTaskRidge, oa.MultiTaskRegressor])
def test_a_search_reduces_each_set_of_rows_once(base, monkeypatch):
    class WithItsOwnFit(base):
        def fit(self, X, y, sample_weight=None, *, task=None):
            return super().fit(X, y, sample_weight, task=task)

    reduced, of = [], Moments.of
    monkeypatch.setattr(Moments, "of", lambda data: reduced.append(len(data.X)) or of(data))

    def search(kind):
        model = kind(coupling=MIXTURE, **({} if base is oa.MultiTaskRidge else {"loss": "squared"}))
        found = oa.ObjectiveSearch(model, "rmse", n_duels=6, random_state=0).fit(X, y, task=task)
        return found.predict(X, task=task)

    once = search(base)
    assert reduced == [60, 80]  # the training rows, then all for the final model
    assert_array_equal(search(WithItsOwnFit), once)
    assert len(reduced) > 8


def test_only_a_mixture_has_weights_to_train():
    assert not hasattr(oa.MultiTaskRidge(), "weight_trainer")
    with pytest.raises(ValueError, match="mode must be"):
        oa.MultiTaskRidge(coupling=MIXTURE).weight_trainer(X, FULL, mode="warm")


def test_task_ids_need_no_fit():
    assert oa.MultiTaskRidge().task_ids(X) is None
    assert_array_equal(oa.MultiTaskRidge(task_column=-1).task_ids(np.c_[X, task]), task)
