"""The first view: who leads, how they got there, and how the machine is doing."""
