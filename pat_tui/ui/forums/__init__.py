"""The teams' forums."""
