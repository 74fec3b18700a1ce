"""Records, layouts, benchmark readers, verification and demo screens."""
