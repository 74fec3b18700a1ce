"""The jobs of each stage. Every one has a rule of its name in `rules/`."""
