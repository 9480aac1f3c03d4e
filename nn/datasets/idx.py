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
_REPLACE = "Delete it, and download or copy it again."


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """The array in an IDX file, gzipped or not, with the shape and type that its header gives."""
    engine.watch(open)  # a compiled call would not touch the file
    path = Path(path).expanduser()
    with path.open("rb") as file:
        # Browsers unpack a download and keep its name, so the suffix proves nothing.
        is_packed = file.peek(2).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=file) if is_packed else file
        try:
            shape, dtype = _read_header(stream, path)
            claimed, start = math.prod(shape) * dtype.itemsize, stream.tell()
            # The length is found first, with no memory spent. One byte too many is enough.
            end = stream.seek(start + claimed + 1) if is_packed else stream.seek(0, os.SEEK_END)
            if (held := end - start) != claimed:
                fault, found = ("cut off", f"{held:,}") if held < claimed else ("damaged", "more")
                raise ValueError(
                    f"{path} is {fault}: its header claims {claimed:,} bytes, for shape {shape}, "
                    f"but it holds {found}. {_REPLACE}"
                )
            stream.seek(start)
            array = np.frombuffer(stream.read(claimed), dtype).reshape(shape)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is cut off or damaged ({error}). {_REPLACE}") from None
    return array.astype(dtype.newbyteorder("="))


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
