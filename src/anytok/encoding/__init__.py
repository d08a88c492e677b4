"""Encoding beyond a list of ids: batches, offsets, streams and budgets."""
