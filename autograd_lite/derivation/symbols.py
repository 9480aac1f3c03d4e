from .printing import identifier  # noqa: F401
