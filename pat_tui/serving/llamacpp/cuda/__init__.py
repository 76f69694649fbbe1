"""The CUDA toolkit that llama-server is built with: choosing one, and getting it."""
