"""The multi-label rankers' objectives and products."""
