"""The helper behind the cub plugin."""

__version__ = "0.3.0"
