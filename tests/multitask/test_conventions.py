from sklearn.utils.estimator_checks import parametrize_with_checks

import objadapt as oa


@parametrize_with_checks(
    [
        oa.MultiTaskRidge(coupling=oa.Isotropic(0.5)),
        oa.MultiTaskRidgeCV([0.1, 1.0]),
        oa.MultiTaskKernelRidge(),
        oa.MultiTaskKernelRidgeCV([0.1, 1.0]),
        oa.MultiTaskSpectral(),
        oa.MultiTaskRegressor(),
        oa.MultiTaskClassifier(),
        oa.MultiTaskClassifier(loss="logistic"),
        oa.MatrixCompletion(),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
