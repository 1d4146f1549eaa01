"""Bringing a backlog in from beads, classic cub, Task Master or an export, and writing one out."""
