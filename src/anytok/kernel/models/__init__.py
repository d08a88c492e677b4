"""BPE, WordPiece, WordLevel and Unigram."""
