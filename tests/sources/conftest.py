from fake_hub import server  # noqa: F401
