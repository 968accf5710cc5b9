"""Scheme, features, counts, scoring and fitting: arrays in, arrays out, no I/O."""
