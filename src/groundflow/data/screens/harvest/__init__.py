"""Screens rendered in Chromium, and labelled from their DOM."""
