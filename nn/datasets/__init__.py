"""Reading MNIST, and working with class labels."""

from .idx import read_idx
from .labels import accuracy, one_hot
from .mnist import load_mnist
from .mnist_csv import read_mnist_csv

__all__ = ["accuracy", "load_mnist", "one_hot", "read_idx", "read_mnist_csv"]
