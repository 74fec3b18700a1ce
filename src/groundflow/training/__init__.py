"""Batches, the trainer and its launch."""
