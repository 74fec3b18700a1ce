"""Constraints, guidance and the coordinate grammar."""
