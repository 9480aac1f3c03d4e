"""The native code by which threads share the pieces of a call.

Each thread has a lane on the team's board, which holds a range of pieces. It takes them from the
front, and then takes what is left of the other lanes from the back. So a thread has the same rows
at every step, and the caller never waits for a thread that has not begun.
"""

from typing import NamedTuple

from .board import ASLEEP, BED, FIRST_LANE, RANGE, ROW_WORDS, WORDS
from .machine import Target

# A spin takes some 25 ns. Other times are in nanoseconds, of work as `pieces` estimates it.
_LIMITS = {
    "spins_before_sleep": 2**14,
    "spins_before_nap": 2**12,
    "nap_microseconds": 50,
    "cost_of_waking": 100_000,
    "cost_of_nap": 150_000,
    "most_debt": 1_000_000,
    "rest_increase": 10_000_000,
    "longest_rest": 200_000_000,
}


_PIECES = """
%Orders = type {{ ptr, ptr, i64, i64, i64 }}
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
{declare_pause}

define internal void @run(ptr %bases, ptr %orders, ptr %own, i64 %from, i64 %to) nounwind {{
entry:
  %given = load %Orders, ptr %orders
  %calls = extractvalue %Orders %given, 3
  %pairs = getelementptr %Orders, ptr %orders, i64 1
  %first = mul i64 %from, %calls
  %end = mul i64 %to, %calls
  br label %call
call:
  %i = phi i64 [%first, %entry], [%next, %call]
  %its_pair = getelementptr [2 x ptr], ptr %pairs, i64 %i
  %pair = load [2 x ptr], ptr %its_pair
  %function = extractvalue [2 x ptr] %pair, 0
  %table = extractvalue [2 x ptr] %pair, 1
  call i64 %function(ptr %bases, ptr %table, ptr %own)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %call, label %finish
finish:
  ret void
}}

; Runs pieces until no lane has any, and counts them. From the low end, a range's word has 16 bits
; for its start, 16 for the pieces that its own thread took, and 32 for its end. The job is read
; only with a piece in hand: till that is reported, the job cannot end.
define internal i64 @drain(ptr %board, i64 %mine, i64 %threads, ptr %own) nounwind {{
entry:
  {words}
  br label %look
look:
  %turn = phi i64 [0, %entry], [%turn, %claim], [%turn, %work], [%later, %move_on]
  %count = phi i64 [0, %entry], [%count, %claim], [%more, %work], [%count, %move_on]
  %beyond = add i64 %mine, %turn
  %lane = urem i64 %beyond, %threads
  %its_range = getelementptr {row}, ptr %lanes, i64 %lane, i64 {range}
  %range = load atomic i64, ptr %its_range monotonic, align 8
  %start = and i64 %range, 65535
  %end = lshr i64 %range, 32
  %is_mine = icmp eq i64 %turn, 0
  ; A thread at work keeps its last piece, whose numbers are in its cache.
  %begun = and i64 %range, 4294901760
  %others_begun = select i1 %is_mine, i64 0, i64 %begun
  %reserved = call i64 @llvm.smin.i64(i64 %others_begun, i64 1)
  %first_free = add i64 %start, %reserved
  %has_any = icmp ult i64 %first_free, %end
  br i1 %has_any, label %claim, label %move_on
claim:
  %change = select i1 %is_mine, i64 65537, i64 -4294967296
  %shorter = add i64 %range, %change
  %outcome = cmpxchg ptr %its_range, i64 %range, i64 %shorter acq_rel monotonic
  %won = extractvalue {{ i64, i1 }} %outcome, 1
  br i1 %won, label %work, label %look
work:
  %last = sub i64 %end, 1
  %piece = select i1 %is_mine, i64 %start, i64 %last
  %following = add i64 %piece, 1
  %bases = load ptr, ptr %the_bases
  %orders = load ptr, ptr %the_orders
  call void @run(ptr %bases, ptr %orders, ptr %own, i64 %piece, i64 %following)
  %more = add i64 %count, 1
  br label %look
move_on:
  %later = add i64 %turn, 1
  %all_seen = icmp uge i64 %later, %threads
  br i1 %all_seen, label %finish, label %look
finish:
  ret i64 %count
}}
"""

_WORKER = """
define void @serve(ptr %board, i64 %lane, i64 %threads, ptr %own) nounwind {{
entry:
  {words}
  %its_range = getelementptr {row}, ptr %lanes, i64 %lane, i64 {range}
  %its_asleep = getelementptr {row}, ptr %lanes, i64 %lane, i64 {asleep}
  %its_bed = getelementptr {row}, ptr %lanes, i64 %lane, i64 {bed}
  br label %look
look:
  %spins = phi i64 [0, %entry], [0, %help], [0, %sleep], [%more_spins, %spin]
  %quit = load atomic i64, ptr %the_quit monotonic, align 8
  %stays = icmp eq i64 %quit, 0
  br i1 %stays, label %peek, label %finish
peek:
  %range = load atomic i64, ptr %its_range monotonic, align 8
  %start = and i64 %range, 65535
  %end = lshr i64 %range, 32
  %has_any = icmp ult i64 %start, %end
  br i1 %has_any, label %help, label %spin
help:
  %count = call i64 @drain(ptr %board, i64 %lane, i64 %threads, ptr %own)
  atomicrmw add ptr %the_helped, i64 %count release
  br label %look
spin:
  {pause}
  %more_spins = add i64 %spins, 1
  %is_tired = icmp ugt i64 %spins, {spins_before_sleep}
  br i1 %is_tired, label %sleep, label %look
sleep:
  ; If a call comes just now, the worker misses it, and the caller takes its pieces.
  store atomic i64 1, ptr %its_asleep seq_cst, align 8
  %acquire = load ptr, ptr %the_acquire
  %bed = load ptr, ptr %its_bed
  call i32 %acquire(ptr %bed, i32 1)
  br label %look
finish:
  ret void
}}

; Gives 1 if the lane's worker was asleep.
define i64 @wake(ptr %board, i64 %lane) nounwind {{
entry:
  {words}
  %its_asleep = getelementptr {row}, ptr %lanes, i64 %lane, i64 {asleep}
  %seems_asleep = load atomic i64, ptr %its_asleep monotonic, align 8
  %seems_awake = icmp eq i64 %seems_asleep, 0
  br i1 %seems_awake, label %finish, label %make_sure
make_sure:
  %asleep = atomicrmw xchg ptr %its_asleep, i64 0 seq_cst
  %is_awake = icmp eq i64 %asleep, 0
  br i1 %is_awake, label %finish, label %rouse
rouse:
  %release = load ptr, ptr %the_release
  %its_bed = getelementptr {row}, ptr %lanes, i64 %lane, i64 {bed}
  %bed = load ptr, ptr %its_bed
  call void %release(ptr %bed)
  ret i64 1
finish:
  ret i64 0
}}
"""

# On a busy machine sharing wastes time: workers come late, or lose their core in mid-piece. Such
# losses are a debt, which calls that go well pay off. With too much debt the team rests, and
# callers work alone. Each rest is longer than the last, unless much went well between them.
_ACCOUNT = """
define internal void @settle(ptr %board, i64 %gain, i64 %loss) nounwind {{
entry:
  {words}
  %old_debt = load i64, ptr %the_debt
  %paid = lshr i64 %gain, 3
  %raised = add i64 %old_debt, %loss
  %lowered = sub i64 %raised, %paid
  %debt = call i64 @llvm.smax.i64(i64 %lowered, i64 0)
  %old_rest = load i64, ptr %the_next_rest
  %shortened = sub i64 %old_rest, %gain
  %rest = call i64 @llvm.smax.i64(i64 %shortened, i64 0)
  %is_too_much = icmp sgt i64 %debt, {most_debt}
  br i1 %is_too_much, label %retire, label %go_on
go_on:
  store i64 %debt, ptr %the_debt
  store i64 %rest, ptr %the_next_rest
  ret void
retire:
  %doubled = shl i64 %rest, 1
  %longer = add i64 %doubled, {rest_increase}
  %next_rest = call i64 @llvm.smin.i64(i64 %longer, i64 {longest_rest})
  store i64 0, ptr %the_debt
  store atomic i64 %rest, ptr %the_rest monotonic, align 8
  store i64 %next_rest, ptr %the_next_rest
  ret void
}}
"""

_CALLER = """
define i64 @kernel(ptr %bases, ptr %orders) nounwind {{
entry:
  %given = load %Orders, ptr %orders
  %board = extractvalue %Orders %given, 0
  %own = extractvalue %Orders %given, 1
  %pieces = extractvalue %Orders %given, 2
  %time = extractvalue %Orders %given, 4
  {words}
  %all_threads = load atomic i64, ptr %the_threads acquire, align 8
  %threads = call i64 @llvm.smin.i64(i64 %all_threads, i64 %pieces)
  %has_team = icmp sgt i64 %threads, 1
  br i1 %has_team, label %ask, label %alone
ask:
  %rest = load atomic i64, ptr %the_rest monotonic, align 8
  %is_resting = icmp sgt i64 %rest, 0
  br i1 %is_resting, label %resting, label %take
resting:
  atomicrmw sub ptr %the_rest, i64 %time monotonic
  br label %alone
take:
  %taken = atomicrmw xchg ptr %the_taken, i64 1 acquire
  %is_free = icmp eq i64 %taken, 0
  br i1 %is_free, label %post, label %alone
alone:
  call void @run(ptr %bases, ptr %orders, ptr %own, i64 0, i64 %pieces)
  ret i64 0

post:
  store ptr %bases, ptr %the_bases
  store ptr %orders, ptr %the_orders
  store atomic i64 0, ptr %the_helped monotonic, align 8
  br label %deal
deal:
  %lane = phi i64 [0, %post], [%next_lane, %deal]
  %start = phi i64 [0, %post], [%end, %deal]
  %woken = phi i64 [0, %post], [%any_woken, %deal]
  %next_lane = add i64 %lane, 1
  %scaled = mul i64 %next_lane, %pieces
  %end = udiv i64 %scaled, %threads
  %high = shl i64 %end, 32
  %range = or i64 %high, %start
  %its_range = getelementptr {row}, ptr %lanes, i64 %lane, i64 {range}
  store atomic i64 %range, ptr %its_range release, align 8
  %slept = call i64 @wake(ptr %board, i64 %lane)
  %any_woken = or i64 %woken, %slept
  %all_dealt = icmp eq i64 %next_lane, %threads
  br i1 %all_dealt, label %work, label %deal
work:
  %mine = call i64 @drain(ptr %board, i64 0, i64 %threads, ptr %own)
  %theirs = sub i64 %pieces, %mine
  %piece_time = udiv i64 %time, %pieces
  %piece_spins = lshr i64 %piece_time, 3
  %patience = add i64 %piece_spins, {spins_before_nap}
  %waking = mul i64 %any_woken, {cost_of_waking}
  br label %wait
wait:
  %spins = phi i64 [0, %work], [%more_spins, %spin], [%spins, %nap]
  %delays = phi i64 [%waking, %work], [%delays, %spin], [%more_delays, %nap]
  %helped = load atomic i64, ptr %the_helped acquire, align 8
  %is_done = icmp eq i64 %helped, %theirs
  br i1 %is_done, label %finish, label %spin
spin:
  {pause}
  %more_spins = add i64 %spins, 1
  %is_late = icmp ugt i64 %spins, %patience
  br i1 %is_late, label %nap, label %wait
nap:
  ; This frees the core, perhaps for the very worker that is late.
  %acquire_timed = load ptr, ptr %the_acquire_timed
  %never_free = load ptr, ptr %the_never_free
  call i32 %acquire_timed(ptr %never_free, i64 {nap_microseconds}, i32 0)
  %more_delays = add i64 %delays, {cost_of_nap}
  br label %wait
finish:
  %fewer = call i64 @llvm.smin.i64(i64 %mine, i64 %theirs)
  %was_shared = icmp ne i64 %fewer, 0
  %gain = select i1 %was_shared, i64 %time, i64 0
  ; A call that nobody joined costs little, and a virtual core may take milliseconds to wake.
  %unshared = sub i64 %time, %gain
  %wasted = lshr i64 %unshared, 4
  %loss = add i64 %delays, %wasted
  call void @settle(ptr %board, i64 %gain, i64 %loss)
  store atomic i64 0, ptr %the_taken release, align 8
  ret i64 0
}}
"""


class SharingKernel(NamedTuple):
    """Runs the pieces that its `Orders` list. Its code also has `serve` and `wake`, for `team`."""

    row_words: int = ROW_WORDS

    def text(self, target: Target) -> str:
        row = f"[{self.row_words} x i64]"
        words = [f"%lanes = getelementptr {row}, ptr %board, i64 {FIRST_LANE}"]
        for name, (i, j) in WORDS.items():
            words.append(f"%the_{name} = getelementptr {row}, ptr %board, i64 {i}, i64 {j}")
        declaration, pause = _pause(target)
        return (_PIECES + _WORKER + _ACCOUNT + _CALLER).format(
            row=row,
            words="\n".join(words),
            declare_pause=declaration,
            pause=pause,
            range=RANGE,
            asleep=ASLEEP,
            bed=BED,
            **_LIMITS,
        )


def _pause(target: Target) -> tuple[str, str]:
    """The instruction that idles for a moment: its declaration, and its call."""
    if target.triple.startswith("x86_64"):
        return "declare void @llvm.x86.sse2.pause()", "call void @llvm.x86.sse2.pause()"
    if target.triple.startswith(("aarch64", "arm64")):
        return "declare void @llvm.aarch64.isb(i32)", "call void @llvm.aarch64.isb(i32 15)"
    return "", "fence seq_cst"
