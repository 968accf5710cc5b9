"""A streaming autocoder for surveys."""
