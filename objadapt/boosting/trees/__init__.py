"""Histogram trees: binning, growing and predicting."""

from objadapt.boosting.trees.forest import Forest as Forest
