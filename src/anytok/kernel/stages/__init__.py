"""The stages that rewrite and divide text before the model."""
