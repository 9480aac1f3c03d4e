"""The IDX format: two zero bytes, a type code, the number of axes, their lengths, the numbers."""

import gzip
import io
import math
import os
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd_lite import engine

MAX_BYTES = 2 * 1024**3
MAX_AXES = 32
DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

_GZIP_MAGIC = b"\x1f\x8b"
_QUICK_TO_UNPACK = 64 * 1024**2
_CHUNK = 1024**2
_REPLACE = "Delete it, and download or copy it again."


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """The array in an IDX file, gzipped or not, with the shape and type that its header gives."""
    engine.watch(open)  # a compiled call would not touch the file
    path = Path(path).expanduser()
    with path.open("rb") as file:
        # Browsers unpack a download and keep its name, so the suffix proves nothing.
        packed = file.read(2) == _GZIP_MAGIC
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 4, 0))
        gzip_size = int.from_bytes(file.read(4), "little")
        file.seek(0)
        try:
            with gzip.GzipFile(fileobj=file) if packed else file as stream:
                shape, dtype = _read_header(stream, path)
                claimed = math.prod(shape) * dtype.itemsize
                held = (gzip_size if packed else size) - stream.tell()
                # A gzip trailer counts only the last of several parts, so a small file gets a try.
                if held != claimed and not (packed and claimed <= _QUICK_TO_UNPACK):
                    raise _wrong_length(path, shape, claimed, None if packed else held)
                return _read_numbers(stream, path, shape, dtype)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is cut off or damaged ({error}). {_REPLACE}") from None


def _read_header(stream: io.BufferedIOBase, path: Path) -> tuple[tuple[int, ...], np.dtype[Any]]:
    def take(count: int) -> bytes:
        if len(data := stream.read(count)) < count:
            raise ValueError(f"{path} is cut off: it ends within its IDX header. {_REPLACE}")
        return data

    magic = take(4)
    zeros, code, axes = struct.unpack(">HBB", magic)
    if zeros or code not in DTYPES or not 1 <= axes <= MAX_AXES:
        raise ValueError(
            f"{path} is not an IDX file: it starts with {magic!r}. Unpack a zip or tar archive "
            "first, read a CSV file with read_mnist_csv, or download the file again."
        )
    shape, dtype = struct.unpack(f">{axes}I", take(4 * axes)), np.dtype(DTYPES[code])
    if math.prod(max(length, 1) for length in shape) * dtype.itemsize > MAX_BYTES:
        raise ValueError(
            f"The header of {path} claims an array of shape {shape}, which is over the limit of "
            "2 GiB. If the file is damaged, download it again; if not, split it."
        )
    return shape, dtype


def _read_numbers(
    stream: io.BufferedIOBase, path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    claimed = math.prod(shape) * dtype.itemsize
    # Memory follows what the file delivers, and one byte too many is enough to stop.
    data = bytearray()
    while chunk := stream.read(min(_CHUNK, claimed + 1 - len(data))):
        data += chunk
    if len(data) != claimed:
        raise _wrong_length(path, shape, claimed, len(data))
    array = np.frombuffer(data, dtype).reshape(shape)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _wrong_length(path: Path, shape: tuple[int, ...], claimed: int, held: int | None) -> ValueError:
    claim = f"its header claims {claimed:,} bytes, for shape {shape}"
    if held is None:
        return ValueError(
            f"{path} is cut off or damaged: {claim}, but gzip recorded another length. "
            f"{_REPLACE} If it was gzipped in several parts, unpack it first."
        )
    if held < claimed:
        return ValueError(f"{path} is cut off: {claim}, but it holds {held:,}. {_REPLACE}")
    return ValueError(f"{path} is damaged: {claim}, but it holds more. {_REPLACE}")
