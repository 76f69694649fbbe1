"""The socket through which a live run takes commands."""
