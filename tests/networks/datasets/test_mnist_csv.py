import gzip
import tracemalloc

import numpy as np
import pytest

from nn.datasets import read_mnist_csv
from tests.networks.datasets.files import assert_holds, csv_rows, csv_text, digits, idx_bytes

IMAGES, LABELS = digits(4)
ROWS = csv_rows(IMAGES, LABELS)
HEADER = ["label", *(f"pixel{i}" for i in range(784))]
CLEAN = csv_text(ROWS)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "digits.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_mnist_csv(str(path))

    return read


def cells(spelling, rows=ROWS):
    return [[spelling.format(int(cell)) for cell in row] for row in rows]


def columns(order):
    return [[row[i] for i in order] for row in [HEADER, *ROWS]]


def indexed(name):
    return [[name, *HEADER], *([str(i), *row] for i, row in enumerate(ROWS))]


TABLES = {
    "bare": ROWS,
    "header": [HEADER, *ROWS],
    "header by row and column": [
        ["label", *(f"{r}x{c}" for r in range(1, 29) for c in range(1, 29))],
        *ROWS,
    ],
    "numbered header": [list(map(str, range(785))), *ROWS],
    "numbered pixels": [["Label", *map(str, range(1, 785))], *ROWS],
    "quoted header without a label": [[f'"V{i}"' for i in range(1, 786)], *ROWS],
    "commented header": [["# label", *HEADER[1:]], *ROWS],
    "title": [["MNIST, exported 2024-05-01; 4 rows"], *ROWS],
    "title that starts with a number": [["4 digits"], *ROWS],
    "padded title and header": [["Digits", *[""] * 784], [""] * 785, HEADER, *ROWS],
    "blank rows": [[], ROWS[0], [" "], [""] * 785, *ROWS[1:], [], ['""'] * 785],
    "label last": columns([*range(1, 785), 0]),
    "columns sorted by name": columns(np.argsort(HEADER)),
    "row numbers": indexed(""),
    "row numbers saved twice": indexed("Unnamed: 0"),
    "notes": [
        [*row, note]
        for row, note in zip([HEADER, *ROWS], ["note", "", "faint", '"a,b;c"', "7"], strict=True)
    ],
    "empty first column": [["", *row] for row in ROWS],
    "trailing delimiter": [[*row, ""] for row in [HEADER, *ROWS]],
    "quoted": cells('"{}"'),
    "spaces": cells(" {} "),
    "decimals": cells("{:.1f}"),
    "exponents": cells("{:.18e}"),
}


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("form", TABLES)
def test_a_table_as_people_save_it_gives_the_same_arrays(read, form, delimiter):
    assert_holds(read(csv_text(TABLES[form], delimiter)), IMAGES, LABELS)


TEXTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": csv_text(ROWS, end="\r\n"),
    "CRLF from csv.writer on Windows": csv_text(ROWS, end="\r\r\n"),
    "CR": csv_text(ROWS, end="\r"),
    "no last newline": CLEAN.rstrip(),
    "decimal commas": csv_text(cells("{},00"), ";"),
    "Excel's hint": "sep=;\n" + csv_text(ROWS, ";"),
    "Windows title": ("Ziffern für Übung 3\n" + CLEAN).encode("cp1252"),
    "all at once": "\ufeff" + csv_text([["Digits"], [], HEADER, *ROWS, []], ";", "\r\n"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_programs_save_it_gives_the_same_arrays(read, form):
    assert_holds(read(TEXTS[form]), IMAGES, LABELS)


def test_one_row_stays_a_row(read):
    assert_holds(read(csv_text(ROWS[:1])), IMAGES[:1], LABELS[:1])


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (0, "10", "column 1 holds '10', and a label is a whole number from 0 to 9"),
        (0, "23", "column 1 holds '23'.*more classes, such as EMNIST.*np.loadtxt"),
        (0, "five", "column 1 holds 'five'"),
        (0, "", "column 1 is empty"),
        (1, "O", "column 2 holds 'O', and a pixel is a whole number from 0 to 255"),
        (300, "256", "column 301 holds '256'"),
        (300, "-1", "column 301 holds '-1'"),
        (300, "nan", "column 301 holds 'nan'"),
        (300, "1e999", "column 301 holds '1e999'"),
        (300, "1_0", "column 301 holds '1_0'"),
        (300, "", "column 301 is empty"),
        (300, "0.5", "column 301 holds '0.5'.*unscaled"),
        (300, "1,2", "expected 785 values, but found 786"),
        (300, '"1', "expected 785 values, but found 301"),
        (784, "", "column 785 is empty"),
    ],
)
def test_a_bad_row_is_reported_by_line_even_if_it_is_the_first(read, row, column, cell, message):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = cell
    with pytest.raises(ValueError, match=f"digits.csv, line {row + 3}: {message}"):
        read("Title\n\n" + csv_text(rows))


def test_line_numbers_stay_right_deep_in_a_file(read):
    with pytest.raises(ValueError, match=r"line 751: expected 785 values, but found 3.*cut off"):
        read((CLEAN + "\n") * 150 + "7,0,0")


REFUSED = {
    "empty": ("", "no row of numbers"),
    "header alone": (csv_text([HEADER]), "no row of numbers"),
    "prose": ("Some words.\n" * 500 + CLEAN, "within its first 100 lines"),
    "short first row": ("5,0,0\n" + CLEAN, "line 1: expected 785 values, but found 3"),
    "first row of gaps": (csv_text([HEADER, ["NA"] * 785, *ROWS]), "line 2: column 1 holds 'NA'"),
    "no labels": (csv_text(columns(range(1, 785))), "line 1: the header names 784 columns"),
    "unnamed row numbers": (csv_text(indexed("")[1:]), "786 columns in every row"),
    "one-hot labels": (("0," * 793 + "0\n") * 3, "794 columns in every row.*one-hot"),
    "unnamed label last": (csv_text(columns([*range(1, 785), 0])[1:]), "in the last column"),
    "spaces between": (csv_text(ROWS, " "), "in every row.*commas, semicolons or tabs"),
    "footer": (CLEAN + "4 rows\n", "line 5: expected 785"),
    "endless line": ("0," * 10**6, "line 1: .*limit of 100,000 characters"),
    "UTF-16": (CLEAN.encode("utf-16"), "not UTF-8 text.*CSV UTF-8"),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), "Unpack"),
    "IDX": (idx_bytes(IMAGES), "read_idx"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_file_that_is_no_mnist_table_is_refused_with_the_cause(read, form):
    content, message = REFUSED[form]
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_long_file_needs_little_more_memory_than_its_result(tmp_path):
    (path := tmp_path / "digits.csv").write_text(CLEAN * 750, "utf-8")
    tracemalloc.start()
    try:
        x, y = read_mnist_csv(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_holds((x, y), np.tile(IMAGES, (750, 1, 1)), np.tile(LABELS, 750))
    assert peak < 2 * x.nbytes
