"""Native functions that Python calls as it calls its own. A call by ctypes costs ten times more."""

import ctypes
import functools
import re
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any, NamedTuple

import numpy as np

from . import machine
from .driver import DriverKernel

_FAST_CALL = 0x80  # METH_FASTCALL: the arguments come as a C array

_TEXT = """
define ptr @kernel(ptr %self, ptr %args, i64 %count) {{
  %arrays = load ptr, ptr %args
  %second = getelementptr ptr, ptr %args, i64 1
  %number = load ptr, ptr %second
  %orders = call ptr {PyLong_AsVoidPtr}(ptr %number)
  %thread = call ptr {PyEval_SaveThread}()
  %status = call i64 {driver}(ptr %arrays, ptr %orders, ptr null)
  call void {PyEval_RestoreThread}(ptr %thread)
  %result = call ptr {PyLong_FromSsize_t}(i64 %status)
  ret ptr %result
}}

define ptr @most_references(ptr %self, ptr %args, i64 %count) {{
entry:
  %tuple = load ptr, ptr %args
  %its_length = getelementptr i8, ptr %tuple, i64 {head}
  %length = load i64, ptr %its_length
  %items = getelementptr i8, ptr %tuple, i64 {items}
  br label %next
next:
  %i = phi i64 [0, %entry], [%later, %ask]
  %most = phi i64 [0, %entry], [%greater, %ask]
  %all_asked = icmp eq i64 %i, %length
  br i1 %all_asked, label %done, label %ask
ask:
  %item = getelementptr ptr, ptr %items, i64 %i
  %object = load ptr, ptr %item
  %number = call ptr {getrefcount}(ptr null, ptr %object)
  %references = call i64 {PyLong_AsSsize_t}(ptr %number)
  call void {Py_DecRef}(ptr %number)
  %is_more = icmp ugt i64 %references, %most
  %greater = select i1 %is_more, i64 %references, i64 %most
  %later = add i64 %i, 1
  br label %next
done:
  %result = call ptr {PyLong_FromSsize_t}(i64 %most)
  ret ptr %result
}}
"""


def address_of(function: str) -> int:
    """Of a function of Python's C interface."""
    return ctypes.cast(ctypes.pythonapi[function], c_void_p).value or 0


class _Method(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("code", c_void_p), ("flags", c_int), ("doc", c_char_p))


class _EntryKernel(NamedTuple):
    driver: int

    def text(self, target: machine.Target) -> str:
        code_of = ctypes.PYFUNCTYPE(c_void_p, py_object)(address_of("PyCFunction_GetFunction"))
        addresses = {name: address_of(name) for name in re.findall(r"{(Py\w+)}", _TEXT)}
        addresses |= {"driver": self.driver, "getrefcount": code_of(sys.getrefcount)}
        pointers = {name: f"inttoptr (i64 {x} to ptr)" for name, x in addresses.items()}
        return _TEXT.format(head=object.__basicsize__, items=tuple.__basicsize__, **pointers)


class Entry(NamedTuple):
    """Neither function checks its arguments.

    `enter(arrays, orders)` runs the driver on a tuple and a job's address, without Python's lock.
    `most_references(arrays)` is at most `unshared` if only their nodes and this tuple hold them.
    """

    enter: Callable[[tuple[Any, ...], int], int]
    most_references: Callable[[tuple[Any, ...]], int]
    unshared: int


@functools.cache
def entry(target: machine.Target) -> Entry:
    driver = machine.build(DriverKernel(), target)
    code = machine.build(_EntryKernel(driver.address), target)
    new = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)
    make, functions = new(address_of("PyCFunction_NewEx")), []
    for name in ("kernel", "most_references"):
        method = _Method(name.encode(), code.engine.get_function_address(name), _FAST_CALL)
        # Python reads the description even as it frees the function, so that must last for good.
        ctypes.PYFUNCTYPE(None, py_object)(address_of("Py_IncRef"))(kept := (method, code, driver))
        functions.append(make(ctypes.addressof(method), kept, None))
    enter, most_references = functions
    holder = [np.empty(0)]
    return Entry(enter, most_references, most_references(tuple(holder)))
