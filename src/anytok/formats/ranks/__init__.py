"""Formats that rank tokens and list no merges: tiktoken's and Mistral's."""
