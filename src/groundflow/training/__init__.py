"""From verified samples to a model: selection, batches, the loop and its objectives."""
