"""What cub learns from use: the commands that run, the words that mean them, and their effort."""
