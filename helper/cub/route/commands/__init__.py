"""From a request in English to a command line."""
