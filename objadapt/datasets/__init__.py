"""Read ARFF, CSV and LIBSVM files, and download the six data sets of Ding and Zhou's paper."""

from objadapt.datasets._fetch import fetch
from objadapt.datasets.loading import Dataset, load

__all__ = ["Dataset", "fetch", "load"]
