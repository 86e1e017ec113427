"""CSV and TSV files."""

from objadapt.datasets.csv._reader import read_csv as read_csv
