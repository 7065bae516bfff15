"""Taking a channel's numbers out of a message of any type, be it rclpy's or a bag's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.learning.dynamic.port import chosen
from myoloop.schema.dynamic.channels import Address


class Field:
    """Values that have a list `name` beside them, as in a `JointState`, go by those names. Others go by their index.

    Attributes:
        entries: the names of its values, each `CHANNEL/ENTRY`. Unless they are given, `find_entries` finds them.
    """

    def __init__(self, channel: str, address: Address, entries: Sequence[str] = ()) -> None:
        self.address, self.entries = address, list(entries)
        self._channel, self._size = channel, None if address.entries else len(entries) or None

    def find_entries(self, message: Any, names: Sequence[str] = ()) -> None:
        """`names` are those that the topic may have, if a message need not have them all."""
        given, numbers = self._unpacked(message)
        if names and (len(numbers) or not given):
            given = list(dict.fromkeys([*names, *given])) if self.address.entries else list(names)
            numbers = np.zeros(len(given))
        self.entries, self._size = chosen(self._channel, self.address, given, len(numbers))[0], len(numbers)

    def values(self, message: Any) -> Floats:
        """(K,) with NaN for an entry that it does not name, or that is not finite."""
        (names, numbers), wanted = self._unpacked(message), [entry.partition("/")[2] for entry in self.entries]
        is_indexed = all(map(str.isdecimal, wanted))
        if len(names) == len(numbers) and (names or not is_indexed):
            by_name = dict(zip(names, numbers.tolist(), strict=True))
            values = np.array([by_name.get(entry, np.nan) for entry in wanted], float)
        elif not is_indexed:
            raise self._error(f"{self.address.field} has {len(numbers)} values for {len(names)} names")
        else:
            places = list(map(int, wanted))
            self._size = self._size or max(len(numbers), max(places) + 1)
            if len(numbers) != self._size:
                raise self._error(f"the size of {self.address.field} has changed from {self._size} to {len(numbers)}")
            values = numbers[places].astype(float)
        return np.where(np.isfinite(values), values, np.nan)

    def _unpacked(self, message: Any) -> tuple[list[str], Any]:
        parent = found = message
        for part in self.address.field.split("."):
            if part not in (known := _fields(found)):
                raise self._error(unknown("field", part, known))
            parent, found = found, getattr(found, part)
        if isinstance(found, list) and found and isinstance(found[0], bytes):  # rclpy's `byte[]`
            found = b"".join(found)
        numbers = np.frombuffer(found, np.uint8) if isinstance(found, bytes) else np.ravel(found)
        if numbers.dtype.kind not in "biuf":
            within = f"; it has the fields {', '.join(known)}" if (known := _fields(found)) else ""
            raise self._error(f"{self.address.field} is not numeric{within}")
        names = getattr(parent, "name", None)
        return names if isinstance(names, list) else [], numbers

    def _error(self, cause: str) -> InputError:
        return InputError(f"sensors.{self._channel}: in {self.address.topic}, {cause}")


def _fields(message: Any) -> list[str]:
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    return [name for name in getattr(message, "__dataclass_fields__", ()) if name[0].islower()]
