"""Histogram trees: binning, growing and predicting."""

from objadapt.boosting.trees._forest import Forest as Forest
