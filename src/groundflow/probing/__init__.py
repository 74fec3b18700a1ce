"""The prober, its views and clips, and its audit."""
