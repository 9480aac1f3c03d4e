import tracemalloc

import numpy as np
import pytest

from nn.datasets import read_idx
from tests.networks.datasets.files import TYPE_CODES, gzipped, idx_bytes, idx_header

either_form = pytest.mark.parametrize("pack", [bytes, gzipped])


@pytest.fixture
def read(tmp_path):
    def read(data, name="numbers"):
        (tmp_path / name).write_bytes(data)
        return read_idx(str(tmp_path / name))

    return read


def test_numbers_are_big_endian_and_row_major(read):
    data = bytes.fromhex("00000b02 00000002 00000002 0001 0100 ffff 0004")
    assert read(data).tolist() == [[1, 256], [-1, 4]]


@either_form
@pytest.mark.parametrize("dtype", TYPE_CODES)
@pytest.mark.parametrize("shape", [(5,), (2, 3, 4), (0, 28, 28)])
def test_every_type_comes_back_native_and_writable(read, pack, dtype, shape):
    array = np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)
    result = read(pack(idx_bytes(array)))
    np.testing.assert_array_equal(result, array, strict=True)
    assert result.flags.writeable


def test_a_file_that_a_browser_unpacked_may_keep_its_suffix(read):
    assert read(idx_header((2,)) + b"\x03\x04", "numbers.gz").tolist() == [3, 4]


def test_a_gzip_file_may_have_several_parts(read):
    assert read(gzipped(idx_header((2,)) + b"\x03") + gzipped(b"\x04")).tolist() == [3, 4]


@either_form
def test_a_file_cut_off_anywhere_is_called_cut_off(read, pack):
    data = pack(idx_bytes(np.arange(24, dtype=np.int16).reshape(2, 3, 4)))
    for length in range(len(data)):
        with pytest.raises(ValueError, match=r"numbers is cut off.*again"):
            read(data[:length])


@either_form
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"<html>404</html>", "not an IDX file: it starts with b'<htm'"),
        (b"5,0,0,0\n", "read_mnist_csv"),
        (idx_header((1,), code=10) + b"\0", "not an IDX file"),
        (idx_header((1,) * 200) + b"\0", "not an IDX file"),
        (idx_header((3,)) + b"\0\0", "claims 3 bytes.*holds 2"),
        (idx_header((3,)) + b"\0\0\0\0", "claims 3 bytes.*holds more"),
        (idx_header((2**31 + 1,)), "limit of 2 GiB"),
        (idx_header((2**28 + 1,), code=14), "limit of 2 GiB"),
        (idx_header((2**16,) * 4), "limit of 2 GiB"),
        (idx_header((0, 2**32 - 1, 2**32 - 1, 2**32 - 1)), "limit of 2 GiB"),
    ],
)
def test_a_wrong_header_is_refused_with_the_cause(read, pack, data, message):
    with pytest.raises(ValueError, match=message):
        read(pack(data))


def test_a_wrong_gzip_checksum_is_noticed(read):
    data = bytearray(gzipped(idx_header((2,)) + b"\x03\x04"))
    data[-6] ^= 1
    with pytest.raises(ValueError, match=r"damaged \(CRC"):
        read(data)


ZEROS = 16 * 1024**2


@pytest.mark.parametrize(
    "make",
    [
        lambda: idx_header((2**31,)) + bytes(ZEROS),
        lambda: gzipped(idx_header((2**31,)) + bytes(ZEROS)),
        lambda: gzipped(idx_header((10,))) + gzipped(bytes(ZEROS)) * 200,
        lambda: gzipped(idx_header((2**30,)))[:-4] + (2**30 + 8).to_bytes(4, "little"),
    ],
    ids=["claims more", "packed and claims more", "3 GiB bomb", "forged gzip length"],
)
def test_a_lying_header_is_refused_without_filling_memory(tmp_path, make):
    (path := tmp_path / "numbers").write_bytes(make())
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"cut off|damaged"):
            read_idx(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < ZEROS / 4
