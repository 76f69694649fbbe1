"""Loading teams' results from runs and CSV files."""
