"""The typed config: the one place for defaults and checks."""
