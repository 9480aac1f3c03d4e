"""Fetching a file whose length and checksum are known."""

import hashlib
import tempfile
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

TIMEOUT_SECONDS = 30.0
_CHUNK = 64 * 1024


def fetch(path: Path, mirrors: Sequence[str], size: int, sha256: str) -> None:
    """Save the first mirror's intact copy of `path.name`. `path` appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    with tempfile.TemporaryDirectory(prefix=".download-", dir=path.parent) as scratch:
        for mirror in mirrors:
            try:
                data = _receive(mirror + path.name, path.name, size, sha256)
            except (OSError, HTTPException) as error:
                failures.append(f"  {mirror}{path.name}: {error}\n")
            else:
                draft = Path(scratch, path.name)
                draft.write_bytes(data)
                draft.replace(path)
                return
    raise OSError(
        f"Could not download {path.name}:\n{''.join(failures)}"
        f"Check the connection and try again, or copy the file into {path.parent} yourself."
    )


def _receive(url: str, title: str, size: int, sha256: str) -> bytearray:
    data = bytearray()
    with (
        urlopen(url, timeout=TIMEOUT_SECONDS) as response,
        tqdm(desc=title, total=size, unit="B", unit_scale=True, disable=None) as bar,
    ):
        while len(data) <= size and (chunk := response.read(_CHUNK)):
            data += chunk
            bar.update(len(chunk))
    if len(data) != size:
        sent = f"only {len(data):,} of" if len(data) < size else "more than"
        raise OSError(f"the server sent {sent} the file's {size:,} bytes")
    if (actual := hashlib.sha256(data).hexdigest()) != sha256:
        raise OSError(f"its SHA-256 checksum is {actual}, and should be {sha256}")
    return data
