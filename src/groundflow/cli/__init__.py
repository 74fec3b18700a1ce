"""The `groundflow` command."""
