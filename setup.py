"""Build the Cython kernels; everything else about the package is in pyproject.toml.

Two environment variables serve development: ``SKLEARN_FTRL_KERNELS=split,grower`` builds
only those kernels, and ``SKLEARN_FTRL_SANITIZE=1`` builds with bounds checks,
AddressSanitizer and UndefinedBehaviorSanitizer.
"""

import os
import tempfile
import warnings
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

KERNELS = Path("_cython/sklearn_ftrl/_kernels")
HEADERS = Path("_cython/simd")
SANITIZE = os.environ.get("SKLEARN_FTRL_SANITIZE") == "1"

# No fast-math, since NaN has meaning, and no fused multiply-add, so that every
# instruction set rounds alike.
COMPILE_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
SANITIZER_FLAGS = [
    "-O1",
    "-g1",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
]


class BuildWithOpenMP(build_ext):
    """Use OpenMP where the compiler has it, and build serial kernels elsewhere."""

    def build_extensions(self) -> None:
        flags = list(SANITIZER_FLAGS) if SANITIZE else []
        if self.compiler_has_openmp():
            flags.append("-fopenmp")
        else:
            warnings.warn(
                "The compiler has no OpenMP: kernels will be serial.", stacklevel=1
            )
        for extension in self.extensions:
            extension.extra_compile_args += COMPILE_FLAGS + flags
            extension.extra_link_args = flags
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def compiler_has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(){return omp_get_max_threads();}")
            try:
                objects = self.compiler.compile(
                    [str(source)], output_dir=folder, extra_postargs=["-fopenmp"]
                )
                self.compiler.link_executable(
                    objects, "probe", output_dir=folder, extra_postargs=["-fopenmp"]
                )
            except (CompileError, LinkError):
                return False
        return True


def kernels() -> list[Extension]:
    chosen = os.environ.get("SKLEARN_FTRL_KERNELS")
    return [
        Extension(
            f"sklearn_ftrl._kernels.{source.stem}",
            [source.as_posix()],
            include_dirs=[HEADERS.as_posix()],
        )
        for source in sorted(KERNELS.glob("*.pyx"))
        if not chosen or source.stem in chosen.split(",")
    ]


setup(
    cmdclass={"build_ext": BuildWithOpenMP},
    ext_modules=cythonize(
        kernels(),
        build_dir="build/sanitize" if SANITIZE else "build/cython",
        include_path=["_cython", HEADERS.as_posix()],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
        },
    ),
)
