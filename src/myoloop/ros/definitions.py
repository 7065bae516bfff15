"""The definitions of installed message types, for a bag that must carry them."""

import pkgutil
import re
from collections.abc import Iterator
from typing import Any

from myoloop.errors import InputError

_FROM_IDL = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}
_FIELD = re.compile(r"(sequence<)?([\w/]+)(?:<(\d+)>)?(?:, (\d+))?>?(\[\d+\])?")


def message_class(kind: str) -> Any:
    """`kind` is such as `std_msgs/msg/Float64`."""
    try:
        return pkgutil.resolve_name(kind.replace("/", "."))
    except (ImportError, AttributeError, ValueError):
        raise InputError(f"the message type {kind} is not installed here; source its workspace") from None


def definitions(kind: str) -> Iterator[tuple[str, str]]:
    """Yield it and the types within it, each with its fields as a `.msg` file has them."""
    lines = []
    for name, described in message_class(kind).get_fields_and_field_types().items():
        if not (found := _FIELD.fullmatch(described)):
            raise InputError(f"{kind} cannot be recorded: its {name} is a {described}")
        sequence, base, letters, bound, array = found.groups("")
        if "/" in base:
            yield from definitions(base.replace("/", "/msg/"))
        many = f"[{bound and f'<={bound}'}]" if sequence else array
        lines.append(f"{_FROM_IDL.get(base, base)}{letters and f'<={letters}'}{many} {name}")
    yield kind, "\n".join(lines)
