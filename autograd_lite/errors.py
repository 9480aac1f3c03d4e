"""Errors that point at the user's own line."""

import functools
import os
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType

import numpy as np

_PACKAGE = os.path.dirname(__file__)
OURS = (_PACKAGE + os.sep, os.path.join(os.path.dirname(_PACKAGE), "nn") + os.sep)
_NUMPY = os.path.dirname(np.__file__) + os.sep

# What `ag.scipy` has that SciPy does not hand over to us, as it does its ufuncs.
IN_AG_SCIPY = {
    "special": ("logsumexp", "softmax", "log_softmax", "polygamma", "multigammaln"),
    "linalg": (
        *("solve", "solve_triangular", "solve_banded"),
        *("cholesky", "cho_factor", "cho_solve", "expm", "sqrtm"),
    ),
    "stats": (
        *("norm", "t", "multivariate_normal", "gamma", "beta"),
        *("expon", "laplace", "poisson", "binom", "nbinom", "chi2", "dirichlet", "lognorm"),
    ),
    "signal": ("convolve", "correlate", "convolve2d", "correlate2d"),
    "integrate": ("odeint", "solve_ivp"),
    "optimize": ("brentq", "fsolve", "root"),
}
# What to write for other modules and functions of SciPy's.
INSTEAD_OF_SCIPYS = {
    "fft": "For Fourier transforms, np.fft takes nodes.",
    "fftpack": "For Fourier transforms, np.fft takes nodes. Its rfft gives complex numbers.",
    "interpolate": "For straight lines between points, np.interp takes nodes.",
    "trapezoid": "np.trapezoid takes nodes.",
    "quad": "Solve y′ = f(t) with ag.scipy.integrate.solve_ivp, starting from 0.",
    **dict.fromkeys(
        ("bisect", "brenth", "newton", "ridder", "root_scalar", "toms748"),
        "For a root with a gradient, write ag.scipy.optimize.brentq or fsolve.",
    ),
}
_ANY_OF_SCIPYS = (
    "SciPy takes no nodes. Look for this function in ag.scipy or np.linalg, or wrap it with "
    "ag.primitive."
)


def is_users(code: CodeType) -> bool:
    """Whether `code` is from outside this project, NumPy, SciPy, pandas and Python's library."""
    return is_users_file(code.co_filename)


@functools.lru_cache(maxsize=1024)
def is_users_file(file: str) -> bool:
    if file.startswith((*OURS, _NUMPY, "<frozen", "<jit")) or _lies_in(file, "scipy", "pandas"):
        return False
    return "-packages" in file or not file.startswith(sysconfig.get_path("stdlib"))


def _lies_in(file: str, *packages: str) -> bool:
    # A package is loaded if its code runs.
    folders = [x for name in packages for x in getattr(sys.modules.get(name), "__path__", ())]
    return any(file.startswith(folder + os.sep) for folder in folders)


def describe_line(file: str, number: int) -> str:
    import linecache

    text = linecache.getline(file, number).strip()
    return f"{file}, line {number}" + (f": {text}" if text else "")


def frames_within(outer: FrameType | None) -> Iterator[FrameType]:
    """Those that began after `outer`, from the caller's outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame is not outer:
        yield frame
        frame = frame.f_back


def user_frame(innermost: FrameType | None = None) -> FrameType | None:
    """The innermost user code that is running."""
    frame: FrameType | None = innermost or sys._getframe(1)
    while frame is not None and not is_users(frame.f_code):
        frame = frame.f_back
    return frame


def user_place() -> tuple[str, int]:
    """Its file and line number."""
    frame = user_frame()
    return ("<unknown>", 0) if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def user_line() -> str:
    """That place as text. If the line called a library's version of a function of ours, say so."""
    return f"{describe_line(*user_place())}\n{_way_round_the_library()}".rstrip()


def located(message: str) -> str:
    """`message` and the user's line. Advice about a library comes first, since it is the cure."""
    return f"{_way_round_the_library()}\n{message}\n  at {describe_line(*user_place())}".lstrip()


def _way_round_the_library() -> str:
    advice = ""
    for frame in frames_within(user_frame()):
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        if _lies_in(file, "scipy"):
            advice = _for_scipy(frame) or advice or _ANY_OF_SCIPYS
        elif file.startswith(_NUMPY) and name == "full":
            advice = "np.full fills a plain array. Write ag.full."
        elif name == "dot" and frame.f_globals["__name__"].startswith("pandas."):
            advice = "pandas' product takes no nodes. Write frame.to_numpy() @ x for frame @ x."
        elif file.startswith(OURS):
            advice = ""  # it was we who called the library
    return advice


def _for_scipy(frame: FrameType) -> str | None:
    module, name = frame.f_globals["__name__"].partition(".")[2].split(".")[0], frame.f_code.co_name
    if module == "sparse":
        return "SciPy's sparse matrices take no nodes. Write ag.matmul(A, x) for A @ x."
    if module == "stats":
        owner = frame.f_locals.get("self")
        kind = type(getattr(owner, "dist", owner)).__name__
        distribution = kind.removesuffix("_gen").removesuffix("_frozen")
        method = f".{name}" if name.endswith(("pdf", "pmf", "cdf", "sf", "ppf")) else ""
        paths = [f"stats.{distribution}{method}"] if distribution in IN_AG_SCIPY["stats"] else []
    else:
        # A decorator's wrapper may look at the arguments before the function that it wraps runs.
        wrapped = [x for x in frame.f_locals.values() if type(x) is FunctionType]
        names = {name, *(function.__name__ for function in wrapped)}
        paths = [f"{home}.{x}" for home, ours in IN_AG_SCIPY.items() for x in ours if x in names]
    if paths:
        return f"scipy.{paths[0]} takes no nodes. Write ag.scipy.{paths[0]}."
    if instead := INSTEAD_OF_SCIPYS.get(module) or INSTEAD_OF_SCIPYS.get(name):
        return f"scipy.{module} takes no nodes. {instead}"
    if module == "optimize":
        return "SciPy's optimizers need plain numbers, such as those of ag.value_and_grad(f)."
    return None


class JitError(RuntimeError):
    """`jit` cannot promise to do what the function does. The message names the line and a fix."""


def warn(message: str) -> None:
    """Give a `UserWarning` that points at the user's own line."""
    warnings.warn(message, stacklevel=1 + len(list(frames_within(user_frame()))))
