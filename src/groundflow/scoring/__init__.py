"""Hits, breakdowns, intervals and paired tests."""
