"""From a user's file to its rows."""
