"""Who is on each bus, beside who the hardware file says is. Only the file's `buses` need be right."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import NamedTuple

from myoloop.backends.boards.driver import Clock
from myoloop.backends.boards.hardware_file import HardwareFile, WiredBus
from myoloop.backends.boards.links import Bus
from myoloop.errors import BackendError

_TICK = 0.01  # s; a scan runs none, but a driver is made with one


class Sighting(NamedTuple):
    bus: str
    id: str
    muscles: list[str]  # those that the file puts there
    board: str  # what answered
    problem: str


def scan(
    file: HardwareFile, buses: Mapping[str, WiredBus], places: Mapping[str, Bus], clock: Clock
) -> Iterator[Sighting]:
    """Ask on every bus, which is found at its entry of `places`. Nothing is changed."""
    entries = {muscle: file.motors | given for muscle, given in file.muscles.items()}
    for name, (family, settings, _) in buses.items():
        listed: dict[str, list[str]] = {}
        for muscle, entry in entries.items():
            if str(entry.get("bus")) == name and entry.get("id") is not None:
                listed.setdefault(str(entry["id"]), []).append(muscle)
        try:
            if name not in places:
                raise BackendError("nothing is connected")
            with closing(places[name].open()) as link:
                found = {str(board.id): board.description for board in family(settings, [], link, clock, _TICK).scan()}
        except BackendError as error:
            yield Sighting(name, "", [], "", str(error))
            continue
        if not found:
            yield Sighting(name, "", [], "", "no board answers; check the power, the cable and the bus's speed")
        for address in sorted(found.keys() | listed.keys(), key=lambda word: (len(word), word)):
            muscles = listed.get(address, [])
            problem = "does not answer" if address not in found else "" if muscles else "is not in the file"
            problem = "is listed twice" if len(muscles) > 1 else problem
            yield Sighting(name, address, muscles, found.get(address, ""), problem)
