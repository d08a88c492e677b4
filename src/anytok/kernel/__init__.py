"""The parts of the compiled kernel. `_kernel.pyx` includes them; they are never imported at run time."""
