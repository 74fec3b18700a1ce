"""The output of a backbone's frozen part: schema, writer, reader and validation."""
