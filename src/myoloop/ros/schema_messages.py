"""A body schema as a standard message: its deviations, labelled with their robot and with a ticket."""

from array import array
from typing import NamedTuple, Self

import numpy as np
from std_msgs.msg import Float64MultiArray, MultiArrayDimension, MultiArrayLayout

from myoloop.jit import Floats

IN_USE, OFFER = "schema", "schema/offer"


class SchemaMessage(NamedTuple):
    """An offer must quote the ticket of the schema in use, which no other run and no later schema has.

    So a played bag is refused, whatever its clock, and so is a schema that was tested against an outdated one.

    Attributes:
        run, adopted: the ticket. The first is drawn as the graph starts, and the second counts its schemas.
    """

    fingerprint: str
    run: str
    adopted: str
    deviations: Floats

    @classmethod
    def unpacked(cls, message: Float64MultiArray) -> Self:
        label: str = message.layout.dim[0].label if message.layout.dim else ""
        fingerprint, run, adopted, *_ = f"{label}  ".split(" ")  # a missing word is empty
        return cls(fingerprint, run, adopted, np.asarray(message.data))

    @property
    def ticket(self) -> tuple[str, str]:
        return self.run, self.adopted

    def packed(self) -> Float64MultiArray:
        size = len(self.deviations)
        axis = MultiArrayDimension(label=f"{self.fingerprint} {self.run} {self.adopted}", size=size, stride=size)
        return Float64MultiArray(layout=MultiArrayLayout(dim=[axis]), data=array("d", self.deviations.tobytes()))
