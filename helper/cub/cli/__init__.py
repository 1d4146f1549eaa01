"""The front end for a shell."""
