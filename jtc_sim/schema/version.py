"""The one place that states the versions."""

VERSION = "0.2.0"
MODEL = 5
"""Of the physics and the detection. It rises whenever a config's trials would change."""
