"""The one reading of features, targets, missing values and frames, and the one way to split rows.

Only `features` and `targets` import scikit-learn.
"""
