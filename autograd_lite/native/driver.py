"""The kernel calls of one job, and the two ways into them: from Python, and from another job."""

from typing import NamedTuple

from .machine import Target

C_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x4, 0x100, 0x400  # NumPy's array flags


class Job(NamedTuple):
    """The driver's orders, as 64-bit words. Lists are addresses.

    `layouts` holds for each array its dtype's address, the flags that it needs, its number of axes,
    the address of its shape, and the type that must own its memory, or 0. `calls` holds pairs of a
    kernel and its table. They are made `steps` times, and each step moves each array's base on by
    its entry in `advances`.
    """

    arrays: int
    layouts: int
    bases: int
    calls: int
    count: int  # type: ignore[assignment]
    steps: int
    advances: int
    done: int = 0  # written by the driver: the steps that it finished


_JOB = """
%Job = type {{ i64, ptr, ptr, ptr, i64, i64, ptr, i64 }}
%Layout = type {{ ptr, i64, i64, ptr, ptr }}
%Object = type {{ [{before_type} x i8], ptr }}
%Array = type {{ [{head} x i8], ptr, i32, ptr, ptr, ptr, ptr, i32 }}

define i64 @kernel(ptr %given, ptr %orders, ptr %own) nounwind {{
entry:
  %job = load %Job, ptr %orders
  %arrays = extractvalue %Job %job, 0
  %layouts = extractvalue %Job %job, 1
  %bases = extractvalue %Job %job, 2
  %calls = extractvalue %Job %job, 3
  %count = extractvalue %Job %job, 4
  %steps = extractvalue %Job %job, 5
  %advances = extractvalue %Job %job, 6
  %done = getelementptr %Job, ptr %orders, i64 0, i32 7
"""

# From Python comes a tuple of ndarrays. This reads the fields of NumPy's stable C struct: after the
# object's head come data, nd, dimensions, strides, base, descr and flags.
_BIND_ARRAYS = """
  %items = getelementptr i8, ptr %given, i64 {items}
  br label %next_array

next_array:
  %i = phi i64 [0, %entry], [%slot, %next_axis]
  %slot = add i64 %i, 1
  %all_bound = icmp eq i64 %i, %arrays
  br i1 %all_bound, label %next_step, label %bind
bind:
  %item = getelementptr ptr, ptr %items, i64 %i
  %object = load ptr, ptr %item
  %array = load %Array, ptr %object
  %data = extractvalue %Array %array, 1
  %short_ndim = extractvalue %Array %array, 2
  %shape = extractvalue %Array %array, 3
  %dtype = extractvalue %Array %array, 6
  %short_flags = extractvalue %Array %array, 7
  %base = getelementptr ptr, ptr %bases, i64 %slot
  store ptr %data, ptr %base
  %its_layout = getelementptr %Layout, ptr %layouts, i64 %i
  %layout = load %Layout, ptr %its_layout
  %right_dtype = extractvalue %Layout %layout, 0
  %right_flags = extractvalue %Layout %layout, 1
  %right_ndim = extractvalue %Layout %layout, 2
  %right_shape = extractvalue %Layout %layout, 3
  %ndim = zext i32 %short_ndim to i64
  %flags = zext i32 %short_flags to i64
  %present = and i64 %flags, %right_flags
  %flags_fit = icmp eq i64 %present, %right_flags
  %dtype_fits = icmp eq ptr %dtype, %right_dtype
  %ndim_fits = icmp eq i64 %ndim, %right_ndim
  %both_fit = and i1 %flags_fit, %dtype_fits
  %fits = and i1 %both_fit, %ndim_fits
  br i1 %fits, label %check_owner, label %misfit
check_owner:
  %right_owner = extractvalue %Layout %layout, 4
  %owner_or_null = extractvalue %Array %array, 5
  %is_own = icmp eq ptr %owner_or_null, null
  %owner = select i1 %is_own, ptr %object, ptr %owner_or_null
  %its_type = getelementptr %Object, ptr %owner, i64 0, i32 1
  %owner_type = load ptr, ptr %its_type
  %is_right_owner = icmp eq ptr %owner_type, %right_owner
  %any_owner = icmp eq ptr %right_owner, null
  %owner_fits = or i1 %is_right_owner, %any_owner
  br i1 %owner_fits, label %next_axis, label %misfit
next_axis:
  %axis = phi i64 [0, %check_owner], [%later_axis, %compare]
  %all_axes = icmp eq i64 %axis, %ndim
  br i1 %all_axes, label %next_array, label %compare
compare:
  %its_size = getelementptr i64, ptr %shape, i64 %axis
  %its_right_size = getelementptr i64, ptr %right_shape, i64 %axis
  %size = load i64, ptr %its_size
  %right_size = load i64, ptr %its_right_size
  %later_axis = add i64 %axis, 1
  %size_fits = icmp eq i64 %size, %right_size
  br i1 %size_fits, label %next_axis, label %misfit
misfit:
  %negative = sub i64 0, %slot
  ret i64 %negative
"""

# From another job come its bases. After the orders stands a slot and an offset for each array.
_BIND_VIEWS = """
  %places = getelementptr %Job, ptr %orders, i64 1
  br label %next_array

next_array:
  %i = phi i64 [0, %entry], [%slot, %bind]
  %slot = add i64 %i, 1
  %all_bound = icmp eq i64 %i, %arrays
  br i1 %all_bound, label %next_step, label %bind
bind:
  %its_place = getelementptr [2 x i64], ptr %places, i64 %i
  %place = load [2 x i64], ptr %its_place
  %outer_slot = extractvalue [2 x i64] %place, 0
  %offset = extractvalue [2 x i64] %place, 1
  %its_outer_base = getelementptr ptr, ptr %given, i64 %outer_slot
  %outer_base = load ptr, ptr %its_outer_base
  %data = getelementptr i8, ptr %outer_base, i64 %offset
  %base = getelementptr ptr, ptr %bases, i64 %slot
  store ptr %data, ptr %base
  br label %next_array
"""

_LOOP = """
next_step:
  %step = phi i64 [0, %next_array], [%later_step, %next_advance]
  %later_step = add i64 %step, 1
  store i64 %step, ptr %done
  %finished = icmp eq i64 %step, %steps
  br i1 %finished, label %success, label %next_call
next_call:
  %j = phi i64 [0, %next_step], [%made, %call]
  %all_made = icmp eq i64 %j, %count
  br i1 %all_made, label %next_advance, label %call
call:
  %its_pair = getelementptr [2 x ptr], ptr %calls, i64 %j
  %pair = load [2 x ptr], ptr %its_pair
  %function = extractvalue [2 x ptr] %pair, 0
  %table = extractvalue [2 x ptr] %pair, 1
  %status = call i64 %function(ptr %bases, ptr %table, ptr {own})
  %made = add i64 %j, 1
  %is_well = icmp eq i64 %status, 0
  br i1 %is_well, label %next_call, label %failure
next_advance:
  %k = phi i64 [0, %next_call], [%moving, %advance]
  %all_moved = icmp eq i64 %k, %arrays
  br i1 %all_moved, label %next_step, label %advance
advance:
  %moving = add i64 %k, 1
  %its_advance = getelementptr i64, ptr %advances, i64 %k
  %bytes = load i64, ptr %its_advance
  %its_base = getelementptr ptr, ptr %bases, i64 %moving
  %old = load ptr, ptr %its_base
  %new = getelementptr i8, ptr %old, i64 %bytes
  store ptr %new, ptr %its_base
  br label %next_advance

failure:
  ret i64 %made
success:
  ret i64 0
}}
"""


class DriverKernel(NamedTuple):
    """Gives 0; or −i, having done nothing, if array i misfits; or i if call i fails. From 1."""

    is_nested: bool = False
    head: int = object.__basicsize__
    items: int = tuple.__basicsize__

    def text(self, target: Target) -> str:
        text = _JOB + (_BIND_VIEWS if self.is_nested else _BIND_ARRAYS) + _LOOP
        own = "%own" if self.is_nested else "null"  # Python passes none
        return text.format(head=self.head, before_type=self.head - 8, items=self.items, own=own)
