"""The screen of a whole sweep."""
