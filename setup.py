"""Compile the kernel. ANYTOK_SANITIZE, such as "address,undefined", makes a checked build: see tools/checked."""

import compileall
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

flags = (
    ["/O2", "/std:c11", "/experimental:c11atomics"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]
)
if sanitizers := os.environ.get("ANYTOK_SANITIZE"):
    # Python's own flags make signed overflow wrap, which would hide it.
    flags += ["-O0", "-g1", "-fno-wrapv", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all"]
    # Cython's argument parsing adds 0 to a null pointer.
    flags += ["-fno-sanitize=pointer-overflow"]
elif sys.platform != "win32":
    # Left to choose, compilers keep one copy of a loop that was written to be specialised for each caller.
    flags += ["-DCYTHON_INLINE=inline __attribute__((always_inline, unused))"]
extensions = [
    Extension(".".join(path.with_suffix("").parts[1:]), [path.as_posix()], extra_compile_args=flags)
    for path in sorted(Path("src").rglob("*.pyx"))
]
directives = {
    "language_level": 3,
    # This is for lists and tuples, which other threads may change. No inner loop indexes those.
    "boundscheck": True,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "freethreading_compatible": True,
}
if "editable_wheel" in sys.argv:
    # Installers byte-compile a wheel but not a checkout, and compiling on import takes longer than a cached load.
    compileall.compile_dir("src/anytok", quiet=1)
setup(
    ext_modules=cythonize(
        extensions, force=True, build_dir="build", include_path=["src"], compiler_directives=directives
    )
)
