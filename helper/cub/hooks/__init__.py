"""The front end for Claude Code's events."""
