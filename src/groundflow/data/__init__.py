"""Records, layouts, benchmark readers, verification and generated screens."""
