"""One function for each command. Front ends reach them through `door.perform`."""
