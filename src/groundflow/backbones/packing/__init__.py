"""Several prompts in one sequence, without padding."""
