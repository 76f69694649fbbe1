"""The commands that set up and inspect the machine, a module for each."""
