"""Opening what `save` and `load` are given: a path, a pipe or a file object."""

import errno
import io
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def open_for_saving(path: Any) -> Iterator[IO[bytes]]:
    """Yield a binary file. What is written to a regular file's path appears whole or not at all."""
    if hasattr(path, "write"):
        yield _require_binary(path, "wb")
        getattr(path, "flush", bool)()
        return
    name = os.fsdecode(path)
    try:
        if Path(name).is_fifo() or Path(name).is_char_device():
            with open(name, "wb") as pipe:
                yield pipe
        else:
            with _replacing(name) as file:
                yield file
    except OSError as error:
        if error.errno is None:
            raise
        # The error may name the temporary file, or no file at all.
        raise type(error)(error.errno, error.strerror, name) from None


@contextmanager
def _replacing(name: str) -> Iterator[IO[bytes]]:
    """Write beside the target and then rename, so that no reader sees half a file."""
    target = Path(os.path.realpath(name))
    if name.endswith((os.sep, "/")) or (target.exists() and not target.is_file()):
        raise ValueError(f"Cannot save to {name!r}, which is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {name!r}: its folder does not exist.")
    earlier = target.stat() if target.exists() else None
    # A rename needs no permission on the file that it replaces, and root has every one.
    if earlier and not (earlier.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(
            errno.EACCES, "The file is read-only; allow writing, or save elsewhere"
        )
    temporary = target.with_name(f".{secrets.token_hex(8)}.saving")
    try:
        with open(temporary, "xb") as file:
            if earlier:
                _copy_permissions(earlier, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _copy_permissions(earlier: os.stat_result, temporary: Path) -> None:
    # Only root may give a file away, but any member of its group may keep the group.
    for owner in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no owners of this kind.
            os.chown(temporary, *owner)
    temporary.chmod(stat.S_IMODE(earlier.st_mode))


def _sync_folder(folder: Path) -> None:
    """Make a rename outlast a power cut, where the folder and its file system allow that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def open_for_loading(path: Any) -> Iterator[tuple[IO[bytes], str, int | None]]:
    """Yield a binary file, its name for messages and, for a regular file's path, its size."""
    if hasattr(path, "read"):
        name = str(getattr(path, "name", type(path).__name__))
        yield _require_binary(path, "rb"), name, None
        return
    with open(os.fspath(path), "rb") as file:
        status = os.fstat(file.fileno())
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        yield file, os.fsdecode(path), size


def _require_binary(file: Any, mode: str) -> Any:
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"A model file is not text. Open it with mode {mode!r}.")
    return file
