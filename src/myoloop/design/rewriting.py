"""Changing numbers in a robot file's own text, which keeps its comments and layout."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node

from myoloop.body.yaml_file import Place, Source
from myoloop.design.parts import Part
from myoloop.jit import Floats

_Edit = tuple[int, int, str]  # the text from one index to another, and what replaces it
_SHARED = "it is shared through a YAML anchor or merge, so it cannot change alone; write it out in each place"


class RobotText:
    """A robot file as it was when this was made. Parts that cannot be rewritten are refused then."""

    def __init__(self, source: Source, parts: list[Part]) -> None:
        content, self._source, self._parts = source.path.read_bytes(), source, parts
        self._text, self._folder = content.decode(json.detect_encoding(content)), source.path.parent.resolve()
        self._root = YAML(typ="safe", pure=True).compose(self._text)
        self._uses = dict[int, int]()
        self._count_uses(self._root)
        self.rewritten(np.array([part.start for part in parts]) + 1, self._folder)

    def rewritten(self, positions: Floats, folder: Path) -> str:
        """Return the text with the parts at (K, 3) positions, for a file in `folder`."""
        edits = [edit for pair in zip(self._parts, positions, strict=True) for edit in self._moved(*pair)]
        text = self._text
        for start, end, new in sorted([*edits, *self._relinked(folder.resolve())], reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _moved(self, part: Part, position: Floats) -> Iterator[_Edit]:
        node, numbers = self._node(part.place), [np.format_float_positional(value, trim="-") for value in position]
        if part.link is None:
            scalars = [node]
        elif (at := _child(node, "at")) is not None and isinstance(at.value, list):
            scalars = [self._node((*part.place, "at", axis)) for axis in range(3)]
        else:  # the link's origin, which need not be written
            if at is not None or any(key.value == "<<" for key, _ in node.value):
                raise self._source.error(part.place, "write out its `link` and `at`")
            first, newline = node.value[0][0].start_mark, "\r\n" if "\r\n" in self._text else "\n"
            gap = ", " if node.flow_style else newline + " " * first.column
            if position.any():
                yield first.index, first.index, f"at: [{', '.join(numbers)}]{gap}"
            return
        for scalar, old, value, number in zip(scalars, part.start, position, numbers, strict=False):
            if value != old:
                yield self._replaced(scalar, number)

    def _relinked(self, folder: Path) -> Iterator[_Edit]:
        node = self._node(["skeleton"])
        skeleton = self._folder / node.value
        if folder != self._folder and not Path(node.value).is_absolute() and skeleton.exists():  # else it is myo-sim's
            path = os.path.relpath(skeleton.parent.resolve() / skeleton.name, folder)
            yield self._replaced(node, json.dumps(path, ensure_ascii=False))

    def _replaced(self, scalar: Node, new: str) -> _Edit:
        start, end = scalar.start_mark.index, scalar.end_mark.index
        return start, start + len(self._text[start:end].rstrip()), new  # a block scalar takes in its line's end

    def _node(self, place: Place) -> Any:
        node = self._root
        for key in place:
            node = _child(node, key)
            if node is None or self._uses[id(node)] > 1:
                raise self._source.error(place, _SHARED)
        return node

    def _count_uses(self, node: Node) -> None:
        self._uses[id(node)] = self._uses.get(id(node), 0) + 1
        if self._uses[id(node)] == 1 and isinstance(node.value, list):
            for child in node.value:
                self._count_uses(child[1] if isinstance(node, MappingNode) else child)


def _child(node: Node, key: str | int) -> Any:
    if isinstance(node, MappingNode):
        return next((value for name, value in node.value if name.value == key), None)
    return node.value[key]
