"""Generated application screens, with the place of every control known."""
