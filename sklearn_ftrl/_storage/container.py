"""The bytes of a model file: header, JSON, aligned arrays and checksum.

The magic number, the version, the file's size and the checksum keep their places in every
version, so that any release can tell a damaged file from a newer one.
"""

import hashlib
import json
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from sklearn_ftrl._base.memory import machine_bytes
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
PIECE_BYTES = 2**22


def aligned(size: int) -> int:
    """Round a size up to the alignment."""
    return size + -size % ALIGNMENT


def write_model(file: IO[bytes], description: Any, arrays: list[np.ndarray]) -> None:
    """Write a whole model file, without seeking."""
    checksum = hashlib.sha256()
    for piece in _lay_out(description, arrays):
        checksum.update(piece)
        _write_all(file, piece)
    _write_all(file, checksum.digest())


def _write_all(file: IO[bytes], piece: Any) -> None:
    """An unbuffered file may take only a part of what it is given."""
    while len(piece):
        n_written = file.write(piece)
        piece = piece[len(piece) if n_written is None else n_written :]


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
    for start in range(0, len(data), PIECE_BYTES):
        yield data[start : start + PIECE_BYTES].data


def read_model(
    file: IO[bytes], name: str, true_size: int | None
) -> tuple[Any, np.ndarray, int]:
    """Return a file's description, the bytes of its arrays, and its format version."""
    header = _read_up_to(file, HEADER.size)
    _refuse_foreign(header, name)
    require(len(header) == HEADER.size, "it ends within its header")
    _, version, size, text_size = HEADER.unpack(header)
    require(true_size in (None, size), f"it has {true_size} bytes, but should have {size}")
    is_possible = true_size is not None or size <= machine_bytes()
    require(is_possible, f"it claims {size} bytes, which is more than memory holds")
    content = _read_checked(file, header, size - CHECKSUM_BYTES)
    check_version(version)
    stop = HEADER.size + text_size
    require(
        text_size <= MAX_JSON_BYTES and stop <= len(content), "its description is too long"
    )
    description = json.loads(content[HEADER.size : stop].tobytes().decode())
    return description, content[aligned(stop) :], version


def _read_up_to(file: IO[bytes], size: int) -> bytes:
    """A pipe may give only a part of what it is asked for."""
    parts = []
    while size and (part := file.read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _refuse_foreign(header: bytes, path: str) -> None:
    require(header, "it is empty")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        remedy = (
            "It looks like a pickle; if you trust it, read it with pickle or joblib."
            if header.startswith(b"\x80")
            else "load reads only what sklearn_ftrl.save wrote."
        )
        raise StoredModelError(f"{path!r} is not a sklearn_ftrl model file. {remedy}")


def _read_checked(file: IO[bytes], header: bytes, size: int) -> np.ndarray:
    """Read into aligned memory, and compare with the checksum that follows."""
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    content = memory[-memory.ctypes.data % ALIGNMENT :][:size]
    content[: len(header)] = np.frombuffer(header, np.uint8)
    checksum = hashlib.sha256(header)
    for piece in _pieces(content[len(header) :]):
        found = _read_up_to(file, len(piece))
        require(len(found) == len(piece), "it ends too early")
        piece[:] = found
        checksum.update(found)
    stated = _read_up_to(file, CHECKSUM_BYTES)
    require(checksum.digest() == stated, "its checksum does not match")
    return content
