"""Compile every ``objadapt/_core/*/*.pyx`` against the stable ABI of Python 3.11.

``OBJADAPT_BUILD`` picks the kind of build: ``release`` (the default), ``checked`` (Cython's bounds
checks on), ``sanitize`` (AddressSanitizer and UBSan) or ``fuzz`` (those and libFuzzer's coverage,
with clang). ``none`` compiles nothing, for an editable install whose core is built in place.
"""

import multiprocessing
import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("objadapt/_core")
KIND = os.environ.get("OBJADAPT_BUILD", "release")
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# No contraction into FMA and no -march: one wheel gives the same bits on every processor.
PORTABLE = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
GCC_FLAGS = {
    "release": ["-O3", "-g0", *PORTABLE],
    "checked": ["-O1", "-g0", "-DOA_NO_CLONES", *PORTABLE],
    "sanitize": ["-O1", "-g", "-DOA_NO_CLONES", "-fno-wrapv", *PORTABLE, *SANITIZERS],
}
GCC_FLAGS["fuzz"] = [*GCC_FLAGS["sanitize"], "-fsanitize=fuzzer-no-link"]
if KIND not in (*GCC_FLAGS, "none"):
    sys.exit(f"OBJADAPT_BUILD must be {', '.join(GCC_FLAGS)} or none; got {KIND!r}")

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=["/O2", "/fp:precise"] if sys.platform == "win32" else GCC_FLAGS[KIND],
        extra_link_args=SANITIZERS if KIND == "sanitize" else [],
    )
    for source in sorted(CORE.glob("*/*.pyx"))
    if KIND != "none"
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir=f"build/cython-{KIND}",
        # Workers that are spawned and not forked would run this file again.
        nthreads=os.cpu_count() if multiprocessing.get_start_method() == "fork" else 0,
        compiler_directives={
            "language_level": 3,
            "boundscheck": KIND == "checked",
            "initializedcheck": KIND == "checked",
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build": {"build_base": f"build/{KIND}"},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
