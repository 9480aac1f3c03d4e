"""MNIST from a folder that holds its four IDX files."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .finding import find_files, near_misses
from .idx import read_idx

SIDE, LARGEST_PIXEL, LARGEST_LABEL = 28, 255, 9
PIXELS = SIDE * SIDE
Samples = tuple[NDArray[np.float32], NDArray[np.int64]]

# The files as published: their names, and their lengths and SHA-256 sums when gzipped.
FILES = {
    "train-images-idx3-ubyte": (
        9_912_422,
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    ),
    "train-labels-idx1-ubyte": (
        28_881,
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    ),
    "t10k-images-idx3-ubyte": (
        1_648_877,
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    ),
    "t10k-labels-idx1-ubyte": (
        4_542,
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
}
MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)


def load_mnist(
    folder: str | os.PathLike[str], *, download: bool = False
) -> tuple[Samples, Samples]:
    """`(x_train, y_train), (x_test, y_test)`: float32 rows of 784 in [0, 1], and integer labels.

    The files may be gzipped or not, and spelled `train-images-idx3-ubyte` or
    `train-images.idx3-ubyte`, and may lie in `MNIST/raw` under `folder`, as torchvision leaves
    them. With `download`, those that are missing are fetched into `folder`.
    """
    folder = Path(folder).expanduser()
    if folder.is_file():
        raise NotADirectoryError(
            f"{folder} is a file, and load_mnist takes the folder that holds MNIST's four IDX "
            "files. Pass that folder, or read one file with read_idx or read_mnist_csv."
        )
    found = find_files(folder, FILES)
    missing = [name for name, path in found.items() if path is None]
    if missing and not download:
        problem = f"lacks {', '.join(missing)}" if folder.is_dir() else "does not exist"
        raise FileNotFoundError(
            f"The folder {folder} {problem}. {near_misses(folder, found.values())}Pass the folder "
            "that holds MNIST's four IDX files, gzipped or not, or fetch them with "
            "load_mnist(folder, download=True)."
        )
    paths = [path or _download(folder, name) for name, path in found.items()]
    return _read_samples(*paths[:2]), _read_samples(*paths[2:])


def _download(folder: Path, name: str) -> Path:
    from .download import fetch  # urllib and tqdm are slow to import

    path = folder / f"{name}.gz"
    fetch(path, MIRRORS, *FILES[name])
    return path


def _read_samples(images_path: Path, labels_path: Path) -> Samples:
    images, labels = read_idx(images_path), read_idx(labels_path)
    fix = "Check that no file was renamed or swapped, or delete it and pass download=True."
    if images.dtype != np.uint8 or images.shape[1:] != (SIDE, SIDE):
        raise ValueError(
            f"{images_path} holds {images.dtype} of shape {images.shape}, and MNIST's images are "
            f"uint8 of shape (n, {SIDE}, {SIDE}). {fix}"
        )
    if labels.dtype != np.uint8 or labels.shape != (len(images),):
        raise ValueError(
            f"{labels_path} holds {labels.dtype} of shape {labels.shape}, and the labels for "
            f"{images_path.name} are uint8 of shape ({len(images)},). {fix}"
        )
    if np.any(labels > LARGEST_LABEL):
        raise ValueError(
            f"{labels_path} holds the label {labels.max()}, and MNIST's run from 0 to "
            f"{LARGEST_LABEL}. If it is damaged, download it again; read other data with read_idx."
        )
    return as_samples(images, labels)


def as_samples(images: NDArray[np.uint8], labels: NDArray[np.uint8]) -> Samples:
    """One image a row with pixels in [0, 1], and the labels as ordinary integers."""
    rows = np.divide(images.reshape(-1, PIXELS), LARGEST_PIXEL, dtype=np.float32, order="C")
    return rows, labels.astype(np.int64)
