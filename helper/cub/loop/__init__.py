"""From a request to verified commits: `plan`, `gate` and `run`."""
