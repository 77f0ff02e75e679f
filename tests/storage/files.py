"""Reads and writes model files from doc/reference/storage.md alone, to make bad ones."""

import hashlib
import json
import struct


def unpack(content):
    """Return a file's description and the bytes of its arrays."""
    _, _, _, text_size = struct.unpack("<8sQQQ", content[:32])
    stop = 32 + text_size
    return json.loads(content[32:stop]), bytearray(content[stop + -stop % 64 : -32])


def pack(description, data, version=1):
    """Return a file whose checksum is right, whatever it holds."""
    text = (
        description if isinstance(description, bytes) else json.dumps(description).encode()
    )
    body = text + bytes(-(32 + len(text)) % 64) + data
    header = struct.pack("<8sQQQ", b"\x89SKFTRL\n", version, 64 + len(body), len(text))
    return header + body + hashlib.sha256(header + body).digest()
