"""Rank-one updates of an inverse and of its square root."""
