"""Boosting: bins, trees, line searches and the linear learner's descent."""
