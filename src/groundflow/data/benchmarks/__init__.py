"""From a benchmark's files, or a source's holdout, to examples and questions."""
