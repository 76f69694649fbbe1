"""Writing runs out in formats that other programs read."""
