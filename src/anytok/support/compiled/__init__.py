"""Loops that readers and descriptions need to be quick. `_compiled.pyx` builds them into one extension."""
