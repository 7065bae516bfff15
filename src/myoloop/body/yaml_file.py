"""Reading a YAML file so that every complaint can name its line and field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

from myoloop.errors import InputError
from myoloop.settings import Settings, first_problem

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000  # with aliases expanded

Group = TypeVar("Group", bound=Settings)
Place = Sequence[str | int]


@dataclass(frozen=True)
class Source:
    """The file that a description came from."""

    path: Path

    def error(self, place: Place, cause: str) -> InputError:
        """Build the error for the field at `place`, such as ("muscles", "biceps", "path", 0)."""
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).lstrip(".")
        return InputError(f"{self.path}{self._line(place)}: {field + ': ' if field else ''}{cause}")

    def validate(self, group: type[Group], given: object, place: Place = ()) -> Group:
        """Check `given`, which stands at `place` in the file, against a declaration."""
        try:
            return group.model_validate(given)
        except ValidationError as error:
            inner, cause = first_problem(error)
            raise self.error((*place, *inner), cause) from None

    def read_yaml(self) -> Any:
        """Return the file's plain values. YAML 1.2 reads `1e-3` as a number and refuses repeated keys."""
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise InputError(f"{self.path}: larger than the limit of {MAX_BYTES:,} bytes")
            content = self.path.read_bytes()
            self._check_shape(content)
            return YAML(typ="safe").load(content)
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line, cause = (f":{mark.line + 1}" if mark else ""), getattr(error, "problem", None) or error
            raise InputError(f"{self.path}{line}: not valid YAML: {cause}") from None

    def _check_shape(self, content: bytes) -> None:
        """Refuse deep nesting and alias bombs before anything is built from them."""
        values = 0
        opened: list[tuple[str | None, int]] = []
        sizes: dict[str | None, int] = {}
        for event in YAML(typ="safe").parse(content):
            if isinstance(event, CollectionStartEvent):
                opened.append((event.anchor, values))
            elif isinstance(event, CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = values - before + 1
            values += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else isinstance(event, ScalarEvent)
            if len(opened) > MAX_DEPTH or values > MAX_VALUES:
                raise InputError(f"{self.path}: past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")

    def _line(self, place: Place) -> str:
        if self.path.suffix.lower() not in (".yaml", ".yml"):
            return ""
        node, line = YAML().load(self.path.read_bytes()), ""
        for key in place:
            try:
                line = f":{node.lc.data[key][0] + 1}"
                node = node[key]
            except (AttributeError, KeyError, TypeError):
                break
        return line
