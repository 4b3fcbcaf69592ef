"""Grey levels, methods as slice pairs, digital correlation, peaks and metrics."""
