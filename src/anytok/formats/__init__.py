"""The readers. Each translates one file format into a `Spec`."""
