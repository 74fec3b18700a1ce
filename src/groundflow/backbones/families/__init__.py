"""One file for each model family. `registry` imports only the family that a model needs."""
