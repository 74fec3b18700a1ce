"""One file per model family, behind one staged interface."""
