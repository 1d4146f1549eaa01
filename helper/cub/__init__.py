"""The helper behind the cub plugin."""

__version__ = "0.1.0"
