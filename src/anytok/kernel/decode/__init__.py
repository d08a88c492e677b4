"""From ids to text, at once or as a stream."""
