"""Replies by a model's `response_template`, the declaration of their format that transformers reads."""
