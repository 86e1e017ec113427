"""Shared trees, and a coupled linear part for each task."""
