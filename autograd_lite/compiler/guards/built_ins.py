"""The builtins of a twin function, which answer for the real things and not for stand-ins."""

import builtins
from collections.abc import Callable
from types import GenericAlias
from typing import Any

from ...tracing.live import Live


def built_ins(
    twin_of: Callable[[Any], Any], real_of: Callable[[Any], Any], id_of: Callable[[Any], int]
) -> dict[str, Any]:
    """An `import` gives the module's twin. `id` and `type` give what they would eagerly."""

    class Answering(type):
        """Makes a class that takes the place of `type`, also in `isinstance(x, type)`."""

        def __call__(cls, *args: Any, **options: Any) -> Any:
            if cls is not our_type:
                return super().__call__(*args, **options)
            if len(args) != 1:
                return type(*args, **options)
            kind = args[0].__class__ if isinstance(args[0], Live) else type(real_of(args[0]))
            return our_type if kind is type or kind is Answering else kind

        def __instancecheck__(cls, thing: Any) -> bool:
            return issubclass(type(thing), cls)

        def __subclasscheck__(cls, kind: type) -> bool:
            return type.__subclasscheck__(type if cls is our_type else cls, kind)

    def import_twin(*args: Any, **options: Any) -> Any:
        return twin_of(builtins.__import__(*args, **options))

    members = {"__module__": "builtins", "__class_getitem__": classmethod(GenericAlias)}
    our_type = Answering("type", (type,), members)
    return {"__import__": import_twin, "id": id_of, "type": our_type}
