"""The loops that learn a vocabulary."""
