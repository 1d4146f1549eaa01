"""What use has taught: the commands that run, and the words that mean them."""
