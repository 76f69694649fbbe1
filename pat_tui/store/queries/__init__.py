"""The queries behind `Reader`, a module for each subject."""
