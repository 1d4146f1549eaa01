"""From a request to tasks that are small enough for one worker."""
