"""The sandbox around all that can run a worker's code: what it shows, and what it can reach."""
