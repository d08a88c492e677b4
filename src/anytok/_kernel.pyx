include "kernel/memory.py"
