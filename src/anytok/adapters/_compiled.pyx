include "compiled/small_calls.py"
