"""Runs Jinja templates in a metered sandbox, and keeps track of who wrote each character."""
