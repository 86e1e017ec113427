"""Private helpers. They import NumPy and SciPy only."""
