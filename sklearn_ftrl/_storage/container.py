"""The bytes of a model file: header, JSON, aligned arrays and checksum.

The magic number, the version, the file's size and the checksum keep their places in every
version, so that any release can tell a damaged file from a newer one.
"""

import hashlib
import json
import math
import os
import secrets
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sklearn_ftrl._base.persistence import (
    FORMAT_VERSION,
    StoredModelError,
    check_version,
    require,
)

MAGIC = b"\x89SKFTRL\n"
# The magic number, the format version, the size of the file and that of its JSON.
HEADER = struct.Struct("<8sQQQ")
CHECKSUM_BYTES = hashlib.sha256().digest_size
# A cache line, on which FTRL's cells should start.
ALIGNMENT = 64
MAX_JSON_BYTES = 2**30
# Ctrl-C is answered between pieces.
PIECE_BYTES = 2**25


def aligned(size: int) -> int:
    """Round a size up to the alignment."""
    return size + -size % ALIGNMENT


def write_file(path: Any, description: Any, arrays: list[np.ndarray]) -> None:
    """Write beside the target and then rename, so that no reader sees half a file."""
    target = Path(os.path.realpath(path))
    if str(path).endswith(os.sep) or (target.exists() and not target.is_file()):
        raise ValueError(f"Cannot save to {str(path)!r}, which is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: its folder does not exist.")
    draft = target.with_name(f".{secrets.token_hex(8)}.saving")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            checksum = hashlib.sha256()
            for piece in _lay_out(description, arrays):
                checksum.update(piece)
                file.write(piece)
            file.write(checksum.digest())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _lay_out(description: Any, arrays: list[np.ndarray]) -> Iterator[Any]:
    text = json.dumps(description, allow_nan=False, separators=(",", ":")).encode()
    if len(text) > MAX_JSON_BYTES:
        raise ValueError(
            f"The model's names and category levels take {len(text)} bytes; a model file "
            f"holds at most {MAX_JSON_BYTES}. Use pickle."
        )
    start = aligned(HEADER.size + len(text))
    size = start + sum(aligned(array.nbytes) for array in arrays) + CHECKSUM_BYTES
    yield (HEADER.pack(MAGIC, FORMAT_VERSION, size, len(text)) + text).ljust(start, b"\0")
    for array in arrays:
        yield from _pieces(array.reshape(-1).view(np.uint8))
        yield bytes(-array.nbytes % ALIGNMENT)


def _pieces(data: np.ndarray) -> Iterator[Any]:
    for count in range(math.ceil(len(data) / PIECE_BYTES)):
        yield data[count * PIECE_BYTES : (count + 1) * PIECE_BYTES].data


def read_file(path: str) -> tuple[Any, np.ndarray, int]:
    """Return a file's description, the bytes of its arrays, and its format version."""
    with open(path, "rb") as file:
        header = file.read(HEADER.size)
        _refuse_foreign(header, path)
        require(len(header) == HEADER.size, "it ends within its header")
        _, version, size, text_size = HEADER.unpack(header)
        true_size = os.fstat(file.fileno()).st_size
        require(size == true_size, f"it has {true_size} bytes, but should have {size}")
        file.seek(0)
        content = _read_checked(file, size - CHECKSUM_BYTES)
    check_version(version)
    stop = HEADER.size + text_size
    require(
        text_size <= MAX_JSON_BYTES and stop <= len(content), "its description is too long"
    )
    description = json.loads(content[HEADER.size : stop].tobytes().decode())
    return description, content[aligned(stop) :], version


def _refuse_foreign(header: bytes, path: str) -> None:
    require(header, "it is empty")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        remedy = (
            "It looks like a pickle; if you trust it, read it with pickle or joblib."
            if header.startswith(b"\x80")
            else "load reads only what sklearn_ftrl.save wrote."
        )
        raise StoredModelError(f"{path!r} is not a sklearn_ftrl model file. {remedy}")


def _read_checked(file: Any, size: int) -> np.ndarray:
    """Read into aligned memory, and compare with the checksum that follows."""
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    content = memory[-memory.ctypes.data % ALIGNMENT :][:size]
    checksum = hashlib.sha256()
    for piece in _pieces(content):
        file.readinto(piece)
        checksum.update(piece)
    require(checksum.digest() == file.read(CHECKSUM_BYTES), "its checksum does not match")
    return content
