"""The graph's side of learning: it shows which body schema it has, takes offers of another, and misses the learner."""

import secrets

from std_msgs.msg import Float64MultiArray

from myoloop.control.controller import Receipt
from myoloop.control.inputs import Adopt
from myoloop.errors import Refused
from myoloop.ros import qos
from myoloop.ros.diagnostics import OK, WARN, Finding
from myoloop.ros.node import StageNode
from myoloop.ros.schema_messages import IN_USE, OFFER, SchemaMessage
from myoloop.schema.storage import fingerprint

_RATE = 5.0  # Hz


class SchemaTopics:
    def __init__(self, node: StageNode) -> None:
        self._node, self._stage = node, node.controller.schema
        self._fingerprint, self._run = fingerprint(node.robot), secrets.token_hex(8)
        self._is_waiting, self._learners = False, 0
        self._refusals, self._trouble = 0, ""

    def add(self) -> None:
        node, self._shown_ticket = self._node, ("", "")
        self._publisher = node.add_publisher(Float64MultiArray, IN_USE, qos.LATCHED)
        self._offers = node.add_subscription(Float64MultiArray, OFFER, self._take, qos.GOAL)
        node.add_chore(self._show, _RATE)
        node.add_chore(self._watch_learner, _RATE)

    def finding(self) -> Finding:
        progress, adopted = self._stage.status[["progress", "adopted"]].item()
        values = {"adopted": adopted, "progress": progress, "refused": self._refusals}
        summary = "easing over to a new one" if progress < 1 else "learned" if adopted else "the robot file's"
        return Finding("schema", WARN if self._trouble else OK, self._trouble or summary, values)

    @property
    def _ticket(self) -> tuple[str, str]:
        return self._run, str(self._stage.status["adopted"][0])

    def _show(self) -> None:
        if self._shown_ticket != self._ticket:
            self._shown_ticket = self._ticket
            self._publisher.publish(SchemaMessage(self._fingerprint, *self._ticket, self._stage.wanted).packed())

    def _take(self, message: Float64MultiArray) -> None:
        node, offer = self._node, SchemaMessage.unpacked(message)
        if self._is_waiting:  # in lockstep, a learner may repeat itself for long before the next tick
            return
        try:
            if not node.is_active:
                raise Refused(f"{node.node_name} is not active")
            if offer.fingerprint != self._fingerprint:
                raise Refused(f"it was learned on another robot than this {node.robot.name}")
            if offer.ticket != self._ticket:
                raise Refused("it does not quote the ticket of the schema in use. Is a bag playing?")
            node.runtime.submit(Adopt(offer.deviations), self._note_adoption)
            self._is_waiting = True
        except Refused as refusal:
            self._refusals += 1
            self._shown_ticket = "", ""  # a bag may have shown the learner another
            self._warn(f"{OFFER} refused: {refusal}")

    def _note_adoption(self, _: Receipt) -> None:
        self._is_waiting, self._trouble = False, ""

    def _watch_learner(self) -> None:
        """DDS is slow to give up a process that was killed, so the graph's own child is asked directly."""
        child, before = self._node.runtime.learner, self._learners
        self._learners = int(child.poll() is None) if child else self._offers.get_publisher_count()
        if self._learners < before:
            status = f" with status {child.returncode}" if child else ""
            self._warn(f"the learner has ended{status}. The robot goes on with the schema that it has")

    def _warn(self, text: str) -> None:
        self._trouble = text
        self._node.log("warning", text)
