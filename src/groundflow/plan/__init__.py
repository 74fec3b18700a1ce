"""The jobs that a config asks for, and which of them are stale."""
