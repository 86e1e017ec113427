"""The multi-label measures, and the cuts that thresholds are chosen from."""
