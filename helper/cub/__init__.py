"""The helper behind the cub plugin."""

__version__ = "0.2.0"
