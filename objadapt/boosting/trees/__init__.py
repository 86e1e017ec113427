"""Histogram trees: binning, growing and predicting."""
