"""What `groundflow doctor` looks at."""
