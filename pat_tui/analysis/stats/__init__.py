"""The expected best of N teams, and its intervals."""
