"""Plain NumPy twins of the kernels, and independent oracles for the solvers."""
