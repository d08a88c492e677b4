"""Turns a `Spec` into the flat tables that the kernel reads."""
