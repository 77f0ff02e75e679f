"""Build the Cython kernels; everything else about the package is in pyproject.toml.

``SKLEARN_FTRL_KERNELS=split,grower`` builds only those kernels.
``SKLEARN_FTRL_SANITIZE=1`` adds bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer.
``SKLEARN_FTRL_REQUIRE_OPENMP=1`` fails rather than build serial kernels.
"""

import os
import shlex
import tempfile
import warnings
from pathlib import Path

from Cython.Build import cythonize
from joblib import cpu_count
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
# From Visual Studio 2022 on, that fuses nothing either.
MSVC_FLAGS = ["/O2", "/fp:precise"]
UNROLLED_KERNELS = ("accumulate",)


class BuildWithOpenMP(build_ext):
    """Use OpenMP where the compiler has it, and build serial kernels elsewhere."""

    def build_extensions(self) -> None:
        compiling, linking = self.find_openmp()
        sanitizing = SANITIZER_FLAGS if SANITIZE else []
        for extension in self.extensions:
            flags = self.flags_for(extension)
            extension.extra_compile_args = flags + sanitizing + compiling
            extension.extra_link_args = sanitizing + linking
        self.parallel = (
            self.parallel or cpu_count()
        )  # Within the affinity and the container's quota.
        super().build_extensions()

    def flags_for(self, extension: Extension) -> list[str]:
        is_cpp = extension.language == "c++"
        if self.compiler.compiler_type == "msvc":
            return [*MSVC_FLAGS, "/std:c++17" if is_cpp else "/std:c11"]
        is_unrolled = extension.name.endswith(UNROLLED_KERNELS)
        return COMPILE_FLAGS + ["-std=c++17"] * is_cpp + ["-funroll-loops"] * is_unrolled

    def find_openmp(self) -> tuple[list[str], list[str]]:
        """Return the flags for compiling and for linking."""
        if self.compiler.compiler_type == "msvc":
            return ["/openmp"], []
        # Apple's clang takes the flag only through its preprocessor, and needs libomp.
        choices = [
            (["-fopenmp"], ["-fopenmp"]),
            (["-Xpreprocessor", "-fopenmp"], ["-lomp"]),
        ]
        for compiling, linking in choices:
            if self.builds_with(compiling, linking):
                return compiling, linking
        fault = (
            "The compiler has no OpenMP, so the kernels would be serial. Install libomp."
        )
        if os.environ.get("SKLEARN_FTRL_REQUIRE_OPENMP") == "1":
            raise CompileError(fault)
        warnings.warn(fault, stacklevel=1)
        return [], []

    def builds_with(self, compiling: list[str], linking: list[str]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(){return omp_get_max_threads();}")
            # Unlike an extension, a program is not linked with LDFLAGS by itself.
            linking = shlex.split(os.environ.get("LDFLAGS", "")) + linking
            try:
                objects = self.compiler.compile(
                    [str(source)], output_dir=folder, extra_postargs=compiling
                )
                self.compiler.link_executable(
                    objects, "probe", output_dir=folder, extra_postargs=linking
                )
            except (CompileError, LinkError):
                return False
        return True


def kernels() -> list[Extension]:
    chosen = os.environ.get("SKLEARN_FTRL_KERNELS")
    return [
        Extension(
            f"sklearn_ftrl._kernels.{source.parent.name}.{source.stem}",
            [source.as_posix()],
            include_dirs=[HEADERS.as_posix()],
        )
        for source in sorted(KERNELS.glob("*/*.pyx"))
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
