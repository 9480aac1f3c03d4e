"""Graphs of scalars are too long to compile line by line: one native loop reads them as data.

The tape is 32-bit words, in runs: an opcode, a count, and for each instruction its registers.
Independent instructions are sorted into runs of one opcode, so the loop seldom has to choose.
"""

from array import array
from collections.abc import Collection, Sequence

import numpy as np

from .arithmetic import Operation, add, multiply
from .builder import Task
from .instructions import IDLE, MOST_SOURCES, Array, Instructions, Opcode, Transfer
from .ir import FLOAT64
from .machine import Target
from .memory import Arena, Buffer
from .words import Word
from .writer import Pointer, Writer

END = -1
_BLOCK = 4096  # rows, which are sorted among themselves
_AT_A_TIME = 2**15  # rows, so that what is made of them stays small
_IS_WITHIN = np.tri(2 + MOST_SOURCES, 1 + MOST_SOURCES, -1, bool)  # row n: the first n words
_ADD, _MULTIPLY = Operation(add, (FLOAT64,) * 2), Operation(multiply, (FLOAT64,) * 2)
# It rounds twice, like the two steps that it joins.
_PRODUCT_PLUS = Operation(lambda x, y, z: x * y + z, (FLOAT64,) * 3)


class Tape:
    """The kernel for all that it has encoded. Registers are numbered from the arena's start."""

    def __init__(self) -> None:
        self.opcodes: dict[Opcode, int] = {}

    def encode(self, tasks: Sequence[Task], kept: Collection[Buffer], arena: Arena) -> Array:
        """The table for `tasks`. All that they share with other code has its place already."""
        work = Instructions(tasks, kept, self.opcodes)
        is_wanted = np.zeros(len(work.codes), bool)
        for rows in (*work.homes.values(), list(work.stores)):
            is_wanted[rows] = True
        _join_products(work, (_without_dead_rows(work, is_wanted) == 1) & ~is_wanted)
        order, words = _in_runs(work), array("i")
        places = _places(work, order, is_wanted, arena)
        for start in range(0, len(order), _AT_A_TIME):
            words.frombytes(_words(work, order[start : start + _AT_A_TIME], places).tobytes())
        words.extend((END, 0))
        return np.asarray(words)

    def __call__(self, target: Target) -> str:
        writer = Writer()
        bases, table, _ = writer.parameters()
        registers, position = Pointer(writer, bases[0].pointer(), FLOAT64), writer.variable(table)
        writer.go_to("%next")
        run = position.get()
        count, first = _word(run, 1), run + 8
        cases = " ".join(f"i64 {i}, label %case{i}" for i in range(len(self.opcodes)))
        writer.do(f"switch i64 {_word(run, 0)}, label %done [{cases}]")
        for i, opcode in enumerate(self.opcodes):
            writer.start(f"%case{i}")
            position.set(first + count * (4 * _length(opcode)))
            for j in writer.loop(count):
                _execute(opcode, bases, registers, first + j * (4 * _length(opcode)))
            writer.do("br label %next")
        writer.start("%done")
        return writer.text()


def _length(opcode: Opcode) -> int:
    """The words of one instruction."""
    return 4 if type(opcode) is Transfer else 1 + len(opcode.dtypes)


def _word(words: Word, i: int) -> Word:
    short = words.writer.emit(f"load i32, ptr {(words + 4 * i).pointer()}")
    return words.writer.word(f"zext i32 {short} to i64")


def _execute(opcode: Opcode, bases: Word, registers: Pointer, start: Word) -> None:
    own, *words = (_word(start, j) for j in range(_length(opcode)))
    first = registers.moved(own)
    if isinstance(opcode, Operation):
        first.store(opcode.emit(*(registers.moved(place).load() for place in words)))
        return
    slot, low, high = words
    element = Pointer(first.writer, (bases[slot] + (high << 31) + low).pointer(), opcode.dtypes[0])
    source, destination = (element, first) if opcode.name == "load" else (first, element)
    destination.store(source.load())


def _without_dead_rows(work: Instructions, is_wanted: Array) -> Array:
    """Make idle what leads to no wanted row. Gives each row's number of readers."""
    readers = is_wanted.astype(np.int32)
    for column in work.sources.T:
        np.add.at(readers, column, np.int32(1))
    dead = ((readers == 0) & (work.codes != IDLE)).nonzero()[0].tolist()
    counts, sources = readers.data, work.sources.data
    for row in dead:  # which grows meanwhile
        for i in range(MOST_SOURCES):
            counts[source := sources[row, i]] -= 1
            if not counts[source]:
                dead.append(source)
    work.codes[dead], work.sources[dead] = IDLE, 0
    return readers


def _join_products(work: Instructions, is_read_once: Array) -> None:
    """Make each product that only one sum reads part of that sum."""
    if _ADD not in work.opcodes or _MULTIPLY not in work.opcodes:
        return
    codes, sources = work.codes, work.sources
    is_spare = is_read_once & (codes == work.code(_MULTIPLY))
    for side in (1, 0):
        [sums] = np.nonzero((codes == work.code(_ADD)) & is_spare[sources[:, side]])
        products, others = sources[sums, side], sources[sums, 1 - side]
        sources[sums, :2], sources[sums, 2] = sources[products, :2], others
        codes[sums] = work.code(_PRODUCT_PLUS) if len(sums) else IDLE
        codes[products], sources[products] = IDLE, 0


def _in_runs(work: Instructions) -> Array:
    """The rows that do something. In each block they go by depth, and within one depth by opcode.

    Depths count from the block's start, so NumPy can find those of all the blocks at once.
    """
    size = min(len(work.codes), _BLOCK)
    starts = np.arange(0, len(work.codes), size, dtype=np.int32)
    depths = np.zeros(len(starts) * size, np.int32)
    for i in range(size):
        sources = work.sources[i::size]
        behind = np.where(starts[: len(sources)] <= sources.T, depths[sources.T], 0)
        depths[i::size][: len(sources)] = behind.max(axis=0) + 1
    keys = depths * len(work.opcodes)
    keys[: len(work.codes)] += work.codes
    order = (keys.reshape(-1, size).argsort(kind="stable") + starts[:, None]).ravel()
    order = order[order < len(work.codes)].astype(np.int32)
    return order[work.codes[order] != IDLE]  # type: ignore[no-any-return]


def _places(work: Instructions, order: Array, is_wanted: Array, arena: Arena) -> Array:
    """Each row's register. Those that only this tape knows are used again.

    Rows that live about equally long take turns in a ring of registers. It is so large that each
    has had its last reader when its place comes round again.
    """
    times, ends = np.arange(len(order), dtype=np.int32), np.zeros(len(is_wanted), np.int32)
    for column in work.sources.T:
        np.maximum.at(ends, column[order], times)
    ends = np.where(is_wanted[order], times, ends[order])
    rings = ((np.frexp((ends - times).astype(np.float32))[1] + 1) // 2).astype(np.int8)
    places, size = np.full(len(is_wanted), -1, np.int32), 0
    for ring in np.bincount(rings)[1:].nonzero()[0] + 1:
        members = times[rings == ring]
        turns = times[: len(members)]
        length = int((members.searchsorted(ends[members]) - turns).max())
        places[order[members]] = size + turns % length
        size += length
    if size:
        arena.place(room := Buffer((size,), FLOAT64))
        arena.release(room)
        places += _number(room)
    for buffer, rows in work.homes.items():
        places[rows] = _number(buffer) + (np.arange(len(rows)) if buffer.shape else 0)
    return places


def _number(register: Buffer) -> int:
    assert register.offset is not None
    return register.offset // 8


def _words(work: Instructions, rows: Array, places: Array) -> Array:
    """Whole runs of the instructions in `rows`."""
    # A line for each instruction: the opcode and count of its run, and then its own words.
    codes, lines = work.codes[rows], np.empty((len(rows), 3 + MOST_SOURCES), np.int32)
    lines[:, 0], lines[:, 2], lines[:, 3:] = codes, places[rows], places[work.sources[rows]]
    for i in np.array([type(x) is Transfer for x in work.opcodes])[codes].nonzero()[0]:
        line, (slot, offset) = lines[i], work.elements[row := int(rows[i])].place()
        line[2:] = line[3 if row in work.stores else 2], slot, offset % 2**31, offset // 2**31

    [starts] = np.diff(codes, prepend=IDLE).nonzero()
    lines[starts, 1] = np.diff(starts, append=len(rows))
    is_word = np.zeros(lines.shape, bool)
    is_word[starts, :2], is_word[:, 2:] = True, _IS_WITHIN[list(map(_length, work.opcodes))][codes]
    return lines[is_word]
