"""Everything that cub keeps on disk. Nothing here imports a feature or the command line."""
