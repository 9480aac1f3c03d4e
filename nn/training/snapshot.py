from ..optimizers.snapshot import Snapshot

__all__ = ["Snapshot"]
