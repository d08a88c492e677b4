"""Compile the kernel."""

import sys

from Cython.Build import cythonize
from setuptools import Extension, setup

flags = ["/O2"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]
kernel = Extension("anytok._kernel", ["src/anytok/_kernel.pyx"], extra_compile_args=flags)
directives = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}
setup(
    ext_modules=cythonize(kernel, force=True, build_dir="build", include_path=["src"], compiler_directives=directives)
)
