"""Model-ready batches: encode, truncate, apply the template, pad."""
