"""From texts to ids: cuts, the cache of words, workers and threads."""
