"""A trained model's HTTP server and model card."""
