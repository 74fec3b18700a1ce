"""Random desktop applications, as HTML."""
