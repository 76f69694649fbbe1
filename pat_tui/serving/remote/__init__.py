"""Using a server that pat did not start."""
