"""The calls that a function makes, with the names in their arguments, and what a name stands for.

The instructions are gone through as Python would run them, but down every branch, and with sets of
names on the stack in place of objects. A list stands for its items, and an item for its list.
"""

import dis
import re
from collections import defaultdict
from functools import lru_cache
from itertools import zip_longest
from types import CodeType
from typing import Any, NamedTuple

from autograd_lite.tracing.reach.names import Chain, code_within

Names = frozenset[Chain]  # such as ("self", "scaler"). What `f` gives is called ("f()",)
Stack = list[Names]  # the top comes first
_NONE = Names()

_ENDS = re.compile("JUMP_(FOR|BACK)WARD|RETURN_(VALUE|CONST)|RAISE|RERAISE")
_JOINS = re.compile(r"BUILD_(?!STRING)|BINARY_OP[+*|]|LIST_EXTEND|(SET|DICT)_(UPDATE|MERGE)")
_COPIES = re.compile("GET_ITER|FOR_ITER|UNPACK|COPY$|MAKE_FUNCTION|SET_FUNCTION")
# Calls that give back their arguments, and methods that give the items of their owner.
_PASSING = {"chain", "copy", "cycle", "deepcopy", "dict", "enumerate", "iter", "list", "next"}
_PASSING |= {"replace", "reversed", "sorted", "tqdm", "tuple", "zip"}
_OPENING = ("copy", "get", "items", "pop", "values")


class Call(NamedTuple):
    """The last `arguments` go with the `keywords`. After * or **, each has "" for a keyword."""

    callee: Names
    arguments: list[Names]
    keywords: tuple[str, ...] = ()


class Flow:
    """`loaded` has the attributes that the code loads, and its constants, which may name some."""

    def __init__(self, function: CodeType) -> None:
        self.calls: list[Call] = []
        self.stands_for = defaultdict[str, Names](Names)
        self.loaded: set[Any] = set()
        self._keywords: tuple[str, ...] = ()
        for code in code_within(function):
            stack, arriving = Stack(), defaultdict[int, Stack](list)
            for line in dis.get_instructions(code):
                stack = _either(stack, arriving[line.offset], [_NONE] * (code.co_stacksize + 1))
                if line.opcode in dis.hasjrel:
                    effect = dis.stack_effect(line.opcode, line.arg, jump=True)
                    jumped = [_NONE] * effect + stack[max(-effect, 0) :]
                    arriving[line.argval] = _either(jumped, arriving[line.argval])
                results = self._results(code, line, stack, effect := _effect(line))
                stack = [] if _ENDS.match(line.opname) else results + stack[len(results) - effect :]

    def _results(self, code: CodeType, line: Any, stack: Stack, effect: int) -> Stack:
        """What an instruction leaves on top of the stack, which grows by its `effect`."""
        op, name, top = line.opname, line.argval, stack[0]
        results = Stack()
        if re.match("(LOAD|STORE)_(FAST|DEREF|GLOBAL)", op):
            names = name if type(name) is tuple else [name]  # one instruction may do for two
            for i, verb in enumerate(re.findall("LOAD|STORE", op)):
                if verb == "STORE":
                    self.stands_for[names[i]] |= stack[i]
                else:  # a comprehension's ".0" is what it runs through
                    results.insert(0, _named(_label(code) if names[i] == ".0" else names[i]))
        elif op in ("LOAD_ATTR", "LOAD_METHOD"):
            self.loaded.add(name)
            return [Names((*chain, name) for chain in top or [()]), *[_NONE] * effect]
        elif op == "LOAD_CONST":
            self.loaded.add(name)
            self._constant = name
            return [_named(_label(name) if type(name) is CodeType else repr(name))]
        elif op in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
            return [self._call(op, *stack[-effect::-1])]
        elif _JOINS.match(op + line.argrepr):
            return [_NONE.union(*stack[: 1 - effect])]
        elif _COPIES.match(op):
            return [top] * max(effect + 1, 1)
        elif op == "SWAP":
            return [stack[name - 1], *stack[1 : name - 1], top]
        elif op == "LOAD_SUPER_ATTR":
            return [_named(name), *[_NONE] * (effect + 2)]
        elif op.startswith("FORMAT"):
            return [_NONE]
        elif op == "KW_NAMES":
            self._keywords = code.co_consts[line.arg]
        elif op == "STORE_ATTR":
            self.stands_for[name] |= stack[1]
        elif op in ("RETURN_VALUE", "YIELD_VALUE"):
            self.stands_for[f"{_label(code)}()"] |= top
        elif op in ("LIST_APPEND", "SET_ADD", "MAP_ADD", "STORE_SUBSCR"):  # where we lose sight
            self.calls.append(Call(_NONE, [stack[2] if op == "STORE_SUBSCR" else top]))
        return results + [_NONE] * (effect - len(results))

    def _call(self, op: str, first: Names, *rest: Names) -> Names:
        """Note a call, and give its result. What is called is in one of the first two places."""
        (second, *arguments), keywords, self._keywords = rest, self._keywords, ()
        if op == "CALL_KW":
            arguments, keywords = arguments[:-1], self._constant
        elif op == "CALL_FUNCTION_EX":
            keywords = ("",) * len(arguments)
        for chain in first if second else ():  # a comprehension, with what it runs through
            self.stands_for[chain[-1]] |= second
        self.calls.append(Call(callee := first or second, arguments, keywords))
        result = Names((f"{chain[-1]}()",) for chain in callee)
        for *owner, name in callee:
            if name in _PASSING:
                result = result.union(*arguments)
            if owner and name in _OPENING:
                result |= {tuple(owner)}
            if name == "getattr" and arguments[1:]:
                result |= {(text.strip("'"),) for text, *_ in arguments[1]}
        return result


flow_in = lru_cache(maxsize=1024)(Flow)


def _named(name: str) -> Names:
    return Names([(name,)])


def _label(code: CodeType) -> str:
    return code.co_name if code.co_name.isidentifier() else repr(code)


def _effect(line: Any) -> int:
    """Python 3.11 counts a call's arguments one instruction earlier than it takes them."""
    if line.opname in ("PRECALL", "CALL"):
        return 0 if line.opname == "PRECALL" else -1 - int(line.arg)
    return dis.stack_effect(line.opcode, line.arg, jump=False)


def _either(*stacks: Stack) -> Stack:
    return [_NONE.union(*names) for names in zip_longest(*stacks, fillvalue=_NONE)]
