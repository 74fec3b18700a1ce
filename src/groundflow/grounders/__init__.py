"""Everything that clicks, and running it over a benchmark."""
