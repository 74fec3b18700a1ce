"""Digests, stage keys and the store."""
