"""Python files that Cython compiles into `anytok.adapters._compiled`."""
