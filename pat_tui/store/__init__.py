"""A run on disk: its folder, schema, writes and queries."""
