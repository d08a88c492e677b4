"""Hugging Face's formats: tokenizer.json, vocabulary files, and a model's configuration."""
