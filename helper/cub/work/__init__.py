"""From a request to verified commits: plans and runs."""
