"""The output of a backbone's frozen part: its schema, extraction, storage and validation."""
