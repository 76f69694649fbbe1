"""What agents have handed in, and how it changed."""
