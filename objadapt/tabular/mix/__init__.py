"""Eq. 8 of Ding and Zhou with real elements: a linear model, a kernel model and trees."""
