"""The checkpoint's format: safetensors, whose metadata holds a version, JSON and a checksum."""

import errno
import glob
import hashlib
import json
import os
import stat
import sys
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from autograd_lite import engine

from ..arguments import PathLike

FORMAT_VERSION = 1
VERSION, DETAILS, CHECKSUM = "format_version", "autograd_lite", "sha256"
_DTYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}


class Contents(NamedTuple):
    """For bare weights, such as another library writes, `details` has only the arrays' names."""

    arrays: dict[str, NDArray[Any]]
    details: dict[str, Any]


def digest(arrays: dict[str, NDArray[Any]], text: str = "") -> str:
    summary = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        summary.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        summary.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return summary.hexdigest()


def checksum(arrays: dict[str, NDArray[Any]], text: str = "") -> str:
    """Short enough for a message."""
    return digest(arrays, text)[:12]


def as_json(details: Any) -> str:
    return json.dumps(details, default=lambda x: x.tolist() if hasattr(x, "tolist") else list(x))


def write(path: PathLike, contents: Contents) -> None:
    """Write beside `path`, and then rename: whenever this stops, the file there is whole."""
    engine.watch(open)  # a compiled call would not touch the file
    arrays = {name: np.asarray(array, order="C") for name, array in contents.arrays.items()}
    details = as_json(contents.details)
    metadata = {VERSION: str(FORMAT_VERSION), DETAILS: details, CHECKSUM: digest(arrays, details)}
    data = safetensors.numpy.save(arrays, metadata)
    file = Path(path).expanduser().resolve()
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with _created_like(file, draft) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        reason = f"Could not save the checkpoint ({error.strerror}); an earlier one is unchanged"
        raise OSError(error.errno, reason, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _created_like(file: Path, draft: Path) -> BinaryIO:
    """A new file with the owner and permissions of `file`, and at no moment with wider ones."""
    if not file.exists():
        return open(draft, "xb")
    old = file.stat()
    if not stat.S_ISREG(old.st_mode):
        code = errno.EISDIR if file.is_dir() else errno.EINVAL
        raise OSError(code, "the path is a folder or a device, and not a file")
    stream = open(draft, "xb", opener=partial(os.open, mode=0o600))  # noqa: SIM115
    if sys.platform != "win32":
        # Only root can give a file away, and some drives keep neither owners nor permissions.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.fchown(stream.fileno(), owner, group)
        with suppress(OSError):
            os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
    return stream


def remove_drafts(path: PathLike) -> None:
    """Delete what a killed process left half written."""
    file = Path(path).expanduser().resolve()
    for draft in file.parent.glob(f".{glob.escape(file.name)}.????????.draft"):
        draft.unlink(missing_ok=True)


def damaged(path: PathLike, cause: object) -> ValueError:
    return ValueError(
        f"{path} is damaged or is no checkpoint: {cause}. Use another copy, written by nn.save."
    )


def read(path: PathLike) -> Contents:
    engine.watch(open)  # a compiled call would not touch the file
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"There is no checkpoint file at {path}. Check the path.")
    arrays, metadata = _unpacked(path, file.read_bytes())
    if DETAILS not in metadata:  # other programs have a `format_version` of their own
        # safetensors' `save_model` writes a tied weight once, and notes its other names here.
        tied = {name: arrays[x] for name, x in metadata.items() if x in arrays and "." in name}
        return Contents(tied | arrays, {"model": [*tied, *arrays]})

    version, details = metadata.get(VERSION, ""), metadata[DETAILS]
    if version.isdecimal() and len(version) < 9 and int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the version "
            f"{FORMAT_VERSION} that this release reads. Upgrade autograd-lite."
        )
    if version != str(FORMAT_VERSION):
        raise damaged(path, f"its format version is {version[:20]!r}")
    if metadata.get(CHECKSUM) != digest(arrays, details):
        raise damaged(path, "its contents do not match its checksum")
    return Contents(arrays, json.loads(details))


def _unpacked(path: PathLike, data: bytes) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    try:
        entries = dict(safetensors.deserialize(data))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        if data.startswith((b"PK\x03\x04", b"\x80\x02\x8a")):
            raise ValueError(
                f"{path} is a zip archive or a pickle, as torch.save and np.savez write, and "
                "nn.load reads safetensors. Save it with safetensors.torch.save_file, or pass "
                "its arrays to model.load_state_dict."
            ) from None
        raise damaged(path, f"it is not a whole safetensors file ({error})") from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    arrays = {name: _array(path, name, **entries[name]) for name in sorted(entries)}
    return arrays, header.get("__metadata__") or {}


def _array(path: PathLike, name: str, dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    if dtype == "BF16":  # the upper half of a float32
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype not in _DTYPES:
        raise ValueError(
            f"{path} holds {name} as {dtype}, a number type that is not read here. Convert the "
            "weights to float32 in the program that wrote them, as with PyTorch's model.float()."
        )
    return np.frombuffer(data, _DTYPES[dtype]).reshape(shape)
