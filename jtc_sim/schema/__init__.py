"""What every package shares: the base model, units, file access, slice pairs and errors."""
