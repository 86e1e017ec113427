"""The choice of a weak learner, the linear ones, and scikit-learn's regressors as one."""
