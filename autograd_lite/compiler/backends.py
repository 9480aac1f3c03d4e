"""Which back end runs: the one asked for, or the quickest that works here."""

from ..extras import import_extra

OLDEST_LLVMLITE = "0.44"


def choose_backend(wanted: str) -> str:
    if wanted not in ("auto", "native", "numpy"):
        raise ValueError(f"backend must be 'auto', 'native' or 'numpy', but is {wanted!r}.")
    if wanted == "numpy":
        return wanted
    try:
        _require_native()
    except ImportError:
        if wanted == "native":
            raise
        return "numpy"
    return "native"


def _require_native() -> None:
    import_extra("llvmlite", extra="fast", purpose="The native back end", oldest=OLDEST_LLVMLITE)
    try:
        from ..native import machine

        machine.try_out()
    except Exception as error:  # a library that does not load, a changed API, a locked-down system
        raise ImportError(
            f"The native back end cannot use the llvmlite that is installed ({error}). Reinstall "
            'it with `pip install --upgrade --force-reinstall llvmlite`, or pass backend="numpy".'
        ) from error
