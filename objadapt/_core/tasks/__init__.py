"""The multi-task models' Gram matrices and masked products."""
