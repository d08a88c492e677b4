"""SentencePiece's model files, and llama2.c's form of them."""
