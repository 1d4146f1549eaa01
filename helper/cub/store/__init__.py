"""What cub keeps on disk: a project's change files, claims and settings."""
