"""One reader for each benchmark layout."""
