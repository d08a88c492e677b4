"""From encoded documents to files: `shuffling` and `packing` arrange them, and `formats` lays them out."""
