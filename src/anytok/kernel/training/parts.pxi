include "sampler.py"
include "dropout.py"
