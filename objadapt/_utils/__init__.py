"""Private helpers: checks of settings, threads, progress and saved state."""
