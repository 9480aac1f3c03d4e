"""Damaged files give an error that names them, or just the data that they hold.

Set FUZZ_ROUNDS for a longer run.
"""

import math
import os
import random
import re

import numpy as np

from nn.datasets import read_idx, read_mnist_csv
from tests.networks.datasets.files import (
    TYPE_CODES,
    assert_holds,
    csv_rows,
    csv_text,
    digits,
    gzipped,
    idx_bytes,
)

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))
SPLINTERS = [*(bytes([b]) for b in b",;\t\n\r \"'.-+e#_059\x00\xff\x0c"), b"nan", b"\xef\xbb\xbf"]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        # Most decisions are taken at the two ends of a file.
        near = rng.randrange(20)
        at = rng.choice([near, max(len(data) - near, 0), rng.randrange(len(data) + 1)])
        match rng.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.choice([1, 2, 50])]
            case 2:
                data[at : at + 1] = rng.randbytes(1)
            case 3:
                data[at:at] = data[at : at + rng.choice([1, 4, 2000])]
            case _:
                data[at : at + rng.randrange(2)] = rng.choice(SPLINTERS)
    return bytes(data)


def outcomes(reader, path, make):
    """For each damaged file that `reader` accepts: the original, its bytes, and the result."""
    accepted = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        original, data = make(rng)
        path.write_bytes(data := damaged(data, rng))
        try:
            result = reader(path)
        except ValueError as error:
            assert type(error) is ValueError and str(path) in str(error), f"seed {seed}"
        else:
            accepted += 1
            yield original, data, result
    assert 0 < accepted < ROUNDS


def random_array(rng):
    shape = [rng.randint(1, 5) for _ in range(rng.randint(1, 3))]
    numbers = [rng.randrange(100) for _ in range(math.prod(shape))]
    return np.array(numbers, rng.choice(list(TYPE_CODES))).reshape(shape)


def test_a_damaged_idx_file_is_refused_or_read_to_the_byte(tmp_path):
    def make(rng):
        return None, idx_bytes(random_array(rng))

    for _, data, result in outcomes(read_idx, tmp_path / "numbers", make):
        assert idx_bytes(result) == data


def test_a_damaged_gzip_stream_is_refused_or_gives_the_original(tmp_path):
    def make(rng):
        array = random_array(rng)
        return array, gzipped(idx_bytes(array))

    for original, _, result in outcomes(read_idx, tmp_path / "numbers.gz", make):
        np.testing.assert_array_equal(result, original, strict=True)


def test_a_damaged_csv_file_is_refused_or_gives_every_row_that_it_holds(tmp_path):
    rows = csv_rows(*digits(3))

    def make(rng):
        delimiter = rng.choice(",;\t")
        top = rng.choice([[], [["Digits"]], [["label", *["pixel"] * 784]]])
        return delimiter, csv_text(top + rows, delimiter, rng.choice(["\n", "\r\n"])).encode()

    for delimiter, data, result in outcomes(read_mnist_csv, tmp_path / "digits.csv", make):
        lines = re.split("[\r\n]", data.decode("utf-8-sig", "replace").replace('"', ""))
        table = [
            [float(cell.replace(",", ".")) for cell in line.split(delimiter) if cell.strip()]
            for line in lines
            if len(re.findall(r"\d+", line)) > 400
        ]
        table = np.array(table)
        assert_holds(result, table[:, 1:], table[:, 0])
