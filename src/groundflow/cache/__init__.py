"""Digests, the store, run records, locks, and fetching models."""
