"""Memory, UTF-8, and the tables for looking things up."""
