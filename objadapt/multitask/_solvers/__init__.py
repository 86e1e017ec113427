"""Solvers: arrays in, arrays out.

Each module holds the array functions of one method, and a small `System` that keeps what can be
reused from one penalty to the next. `choice.least_squares` picks among them.
"""
