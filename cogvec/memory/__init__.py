"""Adding to a vault, taking from it, and keeping it healthy."""
