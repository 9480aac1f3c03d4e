"""The native code by which threads share the pieces of a call.

Each thread has a lane on the team's board, which holds a range of pieces. It takes them from the
front, and then takes what is left of the other lanes from the back. So a thread has the same rows
at every step, and the caller never waits for a thread that has not begun.
"""

from typing import NamedTuple

from .machine import Target
from .words import Cell, Code, Index, Word

MOST_THREADS = 16

# The board is rows of 64-bit words. A row fills a cache line, and has its own writers.
ROW_WORDS = 16
_ROWS = [
    # The last three are the addresses of Python's C functions for locks.
    ("threads", "quit", "never_free", "acquire", "acquire_timed", "release"),
    ("taken", "debt", "rest", "next_rest"),
    ("bases", "orders", "helped"),
    # The first lane, which the others follow. A worker sleeps by waiting for the lock `bed`.
    ("range", "asleep", "bed"),
]
WORDS = {name: i * ROW_WORDS + j for i, row in enumerate(_ROWS) for j, name in enumerate(row)}
BOARD_WORDS = WORDS["range"] + MOST_THREADS * ROW_WORDS

# A spin takes some 25 ns. Other times are in nanoseconds, of work as `pieces` estimates it.
# A worker outwaits the Python that a loop with no `jit` runs between its native calls.
SPINS_BEFORE_SLEEP, SPINS_BEFORE_NAP, NAP_MICROSECONDS = 2**17, 2**12, 50
COST_OF_WAKING, COST_OF_NAP, MOST_DEBT = 100_000, 150_000, 1_000_000
REST_INCREASE, LONGEST_REST = 10_000_000, 200_000_000

# From the low end, a range's word has 16 bits for its start, 16 for the pieces that its own thread
# took, and 32 for its end.
_START, _TAKEN, _END = 1, 1 << 16, 1 << 32


class Orders(NamedTuple):
    """The table of a shared call. After it come a kernel and its table for each call of a piece."""

    board: int
    pieces: int
    calls: int  # in each piece
    nanoseconds: int


def sharer(target: Target) -> str:
    """Runs the pieces that its `Orders` list. Its code also has `serve` and `wake`, for `team`."""
    caller, worker, waker = (_Sharer(target) for _ in range(3))
    caller.share()
    worker.serve()
    waker.board, lane, _ = waker.parameters()
    waker.wake(lane)
    return caller.text() + worker.text(name="serve") + waker.text(name="wake")


class _Sharer(Code):
    board: Word

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target

    def the(self, name: str, lane: Index = 0) -> Cell:
        return self.board.cell(lane * ROW_WORDS + WORDS[name])

    def share(self) -> None:
        bases, orders, own = self.parameters()
        self.board, pieces, _, time = (orders[i] for i in range(len(Orders._fields)))
        threads = self.the("threads").get("acquire").at_most(pieces)
        with self.when(threads > 1):
            with self.when(is_resting := self.the("rest").get("monotonic") > 0):
                self.the("rest").change("sub", time, "monotonic")
            with self.when(is_resting.equals(0)):  # noqa: SIM117
                with self.when(self.the("taken").change("xchg", 1, "acquire").equals(0)):
                    self.the("bases").set(bases)
                    self.the("orders").set(orders)
                    self.lead(pieces, threads, own, time)
                    self.the("taken").set(0, "release")
                    self.give(0)
        self.run(bases, orders, own, 0, pieces)

    def lead(self, pieces: Word, threads: Word, own: Word, time: Word) -> None:
        """Deal out the pieces, take part, and wait for the others."""
        self.the("helped").set(0, "monotonic")
        delays, spins = self.variable(0), self.variable(0)
        for lane in self.each(threads):
            start, end = (x * pieces // threads for x in (lane, lane + 1))
            self.the("range", lane).set(start + end * _END, "release")
            delays.set(delays.get() | self.wake(lane) * COST_OF_WAKING)
        mine = self.drain(0, threads, own)
        patience = time // pieces // 8 + SPINS_BEFORE_NAP
        with self.forever() as leave_if:
            leave_if(self.the("helped").get("acquire").equals(pieces - mine))
            with self.when(self.spin(spins) > patience):
                # This frees the core, perhaps for the very worker that is late.
                self.the("acquire_timed").get()(self.the("never_free").get(), NAP_MICROSECONDS, 0)
                delays.set(delays.get() + COST_OF_NAP)
        gain = mine.at_most(pieces - mine).choose(time, 0)
        # A call that nobody joined costs little, and a virtual core may take milliseconds to wake.
        self.settle(gain, delays.get() + (time - gain) // 16)

    def settle(self, gain: Word, loss: Word) -> None:
        """On a busy machine sharing wastes time: workers come late, or lose their core.

        Such losses are a debt, which calls that go well pay off. With too much debt the team rests,
        and callers work alone. Each rest is longer than the last, unless much went well between.
        """
        self.the("debt").set(debt := (self.the("debt").get() + loss - gain // 8).at_least(0))
        self.the("next_rest").set(rest := (self.the("next_rest").get() - gain).at_least(0))
        with self.when(debt > MOST_DEBT):
            self.the("debt").set(0)
            self.the("rest").set(rest, "monotonic")
            self.the("next_rest").set((2 * rest + REST_INCREASE).at_most(LONGEST_REST))

    def serve(self) -> None:
        self.board, lane, own = self.parameters()
        spins = self.variable(0)
        with self.forever() as leave_if:
            leave_if(self.the("quit").get("monotonic"))
            span = self.the("range", lane).get("monotonic")
            with self.when(span % _TAKEN < span // _END):
                threads = self.the("threads").get("monotonic").at_least(lane + 1)
                self.the("helped").change("add", self.drain(lane, threads, own), "release")
                spins.set(0)
            with self.when(self.spin(spins) > SPINS_BEFORE_SLEEP):
                # If a call comes just now, the worker misses it, and the caller takes its pieces.
                self.the("asleep", lane).set(1, "seq_cst")
                self.the("acquire").get()(self.the("bed", lane).get(), 1)
                spins.set(0)

    def wake(self, lane: Word) -> Word:
        """Gives whether the lane's worker was asleep."""
        asleep, was_asleep = self.the("asleep", lane), self.variable(0)
        with self.when(asleep.get("monotonic")):
            was_asleep.set(asleep.change("xchg", 0, "seq_cst"))
        with self.when(was_asleep.get()):
            self.the("release").get()(self.the("bed", lane).get())
        return was_asleep.get()

    def drain(self, mine: Index, threads: Word, own: Word) -> Word:
        """Run pieces until no lane has any, and count them."""
        count = self.variable(0)
        for turn in self.each(threads):
            with self.forever() as leave_if:
                cell = self.the("range", (turn + mine) % threads)
                span = cell.get("monotonic")
                start, has_begun, end = span % _TAKEN, span % _END // _TAKEN > 0, span // _END
                # A thread at work keeps its last piece, whose numbers are in its cache.
                leave_if(start + turn.choose(has_begun, 0) > end - 1)
                with self.when(cell.replace(span, span + turn.choose(-_END, _START + _TAKEN))):
                    # The job is read only with a piece in hand: it cannot end before that is done.
                    bases, orders = self.the("bases").get(), self.the("orders").get()
                    self.run(bases, orders, own, turn.choose(end - 1, start), 1)
                    count.set(count.get() + 1)
        return count.get()

    def run(self, bases: Word, orders: Word, own: Word, first: Index, count: Index) -> None:
        calls, pairs = orders[Orders._fields.index("calls")], orders + 8 * len(Orders._fields)
        pairs += 16 * first * calls
        for i in self.each(count * calls):
            pairs[2 * i](bases, pairs[2 * i + 1], own)

    def spin(self, spins: Cell) -> Word:
        """Idle for a moment, and count it."""
        if self._target.triple.startswith("x86_64"):
            self.do(self.call("void", "llvm.x86.sse2.pause", []))
        elif self._target.is_arm:
            self.do(self.call("void", "llvm.aarch64.isb", ["i32 15"]))
        else:
            self.do("fence seq_cst")
        spins.set(count := spins.get() + 1)
        return count
