"""Compile the kernel."""

import compileall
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
if "editable_wheel" in sys.argv:
    # Installers byte-compile a wheel but not a checkout, and compiling on import takes longer than a cached load.
    compileall.compile_dir("src/anytok", quiet=1)
setup(
    ext_modules=cythonize(kernel, force=True, build_dir="build", include_path=["src"], compiler_directives=directives)
)
