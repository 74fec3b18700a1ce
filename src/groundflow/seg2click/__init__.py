"""The mask decoder, its loss and click rule, checkpoints and the predictor."""
