"""Checks the installation, and frees disk space."""
