"""Who gets which slot next."""
