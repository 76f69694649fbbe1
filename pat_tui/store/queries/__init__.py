"""The methods of `Reader`, with their SQL and their result types: a module for each subject."""
