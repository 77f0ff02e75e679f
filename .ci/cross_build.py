"""Build a Windows wheel with MinGW from the C that `make build` generated, and print its path.

Usage: cross_build.py WINDOWS_PYTHON_FOLDER WORK_FOLDER
"""

import ast
import re
import shutil
import subprocess
import sys
import zipfile
from base64 import urlsafe_b64encode
from functools import partial
from hashlib import sha256
from importlib.metadata import distribution
from multiprocessing.pool import ThreadPool
from pathlib import Path

from joblib import cpu_count

GENERATED = Path("build/cython/_cython/sklearn_ftrl/_kernels")
COMPILERS = {".c": "x86_64-w64-mingw32-gcc-posix", ".cpp": "x86_64-w64-mingw32-g++-posix"}
# The kernels share one copy of each, and so one pool of threads.
LIBRARIES = (
    "libgomp-1.dll",
    "libwinpthread-1.dll",
    "libgcc_s_seh-1.dll",
    "libstdc++-6.dll",
)
# On Windows, gcc does not align the stack for AVX.
WINDOWS_FLAGS = [
    "-DMS_WIN64",
    "-fopenmp",
    "-shared",
    "-s",
    "-Wa,-muse-unaligned-vector-move",
]
TAG = "cp311-cp311-win_amd64"


def compile_kernel(python: Path, work: Path, name: str) -> Path:
    (source,) = (
        path for suffix in COMPILERS if (path := GENERATED / (name + suffix)).exists()
    )
    target = work / f"{name}.cp311-win_amd64.pyd"
    target.parent.mkdir(exist_ok=True)
    inputs = [source, *Path("_cython/simd").iterdir()]
    if not target.exists() or any(
        p.stat().st_mtime > target.stat().st_mtime for p in inputs
    ):
        flags = ast.literal_eval(
            re.findall(r"COMPILE_FLAGS = (.*)", Path("setup.py").read_text())[0]
        )
        paths = [f"-I{python}/include", "-I_cython/simd", source, python / "python311.dll"]
        command = [COMPILERS[source.suffix], *flags, *WINDOWS_FLAGS, *paths, "-o", target]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return target


def copy_library(work: Path, name: str) -> Path:
    found = subprocess.check_output(
        [COMPILERS[".cpp"], f"-print-file-name={name}"], text=True
    )
    shutil.copy(found.strip(), work / name)
    subprocess.run(["x86_64-w64-mingw32-strip", work / name], check=True)
    return work / name


def write_wheel(binaries: dict[str, Path]) -> Path:
    installed = distribution("sklearn_ftrl")
    stem = f"sklearn_ftrl-{installed.version}"
    sources = (
        p for p in Path("sklearn_ftrl").rglob("*") if p.suffix in (".py", ".pyi", ".typed")
    )
    files = {path.as_posix(): path.read_bytes() for path in sources}
    files |= {
        f"sklearn_ftrl/_kernels/{name}": path.read_bytes()
        for name, path in binaries.items()
    }
    metadata = installed.read_text("METADATA") or installed.read_text("PKG-INFO") or ""
    files[f"{stem}.dist-info/METADATA"] = metadata.encode()
    files[f"{stem}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n".encode()
    )
    record = [
        f"{name},sha256={urlsafe_b64encode(sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in files.items()
    ]
    files[f"{stem}.dist-info/RECORD"] = "\n".join(
        [*record, f"{stem}.dist-info/RECORD,,"]
    ).encode()
    path = Path("dist", f"{stem}-{TAG}.whl").resolve()
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def main(python: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    sources = Path("_cython/sklearn_ftrl/_kernels").glob("*/*.pyx")
    names = [f"{path.parent.name}/{path.stem}" for path in sources]
    with ThreadPool(cpu_count()) as pool:
        kernels = pool.map(partial(compile_kernel, python, work), names, chunksize=1)
    binaries = {path.relative_to(work).as_posix(): path for path in kernels}
    # Windows looks beside a kernel for its libraries, and loads only the first of each name.
    for library in (copy_library(work, name) for name in LIBRARIES):
        binaries |= {f"{path.parent.name}/{library.name}": library for path in kernels}
    print(write_wheel(binaries))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
