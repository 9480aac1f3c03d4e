"""What `check` answers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """`layer`, from 1, is the first wrong one from the output. `mistake` is a stable code."""

    ok: bool
    layer: int | None
    mistake: str | None
    text: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text
