"""Command-line options, and turning them into typed values."""
