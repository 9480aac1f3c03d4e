"""The native back end: the only code that knows LLVM.

`lowering` turns steps into tasks on strided views, by the rule that `table` has for each row.
`fusion` groups the tasks, `schedule` makes a list of kernel calls of them, and `executable` runs
that list. The other files write the kernels.
"""

from .executable import Executable

__all__ = ["Executable"]
