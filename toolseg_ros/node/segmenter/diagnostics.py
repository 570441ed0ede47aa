"""How each image input is doing and, if it gives no masks, why: for /diagnostics and the log."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from toolseg_ros.instruments import Arms
from toolseg_ros.node.segmenter.pipeline import Pipeline
from toolseg_ros.node.segmenter.statistics import Event, Statistics
from toolseg_ros.node.subscriptions import ImageSubscription
from toolseg_ros.stream import SECOND, ArmState

_QUIET = SECOND  # With no mask for this long, the node owes an explanation.
_PATIENCE = 5 * SECOND  # For a camera that is starting, or restarting.
_PERIOD = SECOND  # Between reports while nothing changes.
_REPEAT_AFTER = 30 * SECOND  # How long a condition must be gone before the log names it again.


@dataclass
class Silence:
    """Why there are no masks."""

    reason: str
    expected: bool = False
    """It is a step of a healthy start, which the log never warns of."""


@dataclass
class Status:
    """One image input's part of /diagnostics."""

    name: str
    topic: str
    values: dict[str, str]
    silence: Silence | None = None
    listening: bool = False
    failed: bool = False
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is unusual but an ordinary part of some rigs, such as having no ECM."""

    @property
    def headline(self) -> str:
        return f"no masks: {self.silence.reason}" if self.silence else f"masking {self.topic}"

    @property
    def level(self) -> bytes:
        amiss = self.warnings or (self.silence and not (self.silence.expected and self.listening))
        level = DiagnosticStatus.WARN if amiss else DiagnosticStatus.OK
        return bytes(DiagnosticStatus.ERROR if self.failed else level)

    def examine(self, subscription: ImageSubscription, pipeline: Pipeline, now: int) -> None:
        """Add what an active input has to say."""
        statistics, aligner = pipeline.statistics, pipeline.stream.aligner
        events, arms = statistics.events(now), aligner.arm_states(now)
        self.listening, self.failed = True, Event.ERROR in events
        self.warnings += events.values()
        self.notes += [f"{arm}: {state}" for arm, state in arms.items() if state is not ArmState.OK]
        self.values |= {"transport": str(subscription.terms), **statistics.figures(now)}
        self.values |= {arm: str(state) for arm, state in arms.items()}
        if now - statistics.last_mask > _QUIET:
            self.silence = _why_silent(statistics, subscription, now)
            return
        self.warnings += aligner.conditions() + pipeline.signal.warnings
        self.notes += [f"{spare} stands in for {arm}" for arm, spare in aligner.stand_ins.items()]
        if pipeline.found_two_eyes:
            self.notes.append("the picture holds two eyes side by side: each half is masked alone")
        if projected := pipeline.arms:
            self._add_projection(projected)

    def _add_projection(self, arms: Arms) -> None:
        self.warnings += arms.warnings
        self.values["projection_iou"] = f"{arms.iou:.0f}"
        for name, arm in arms.each.items():
            self.values[f"{name}_projection"] = str(arm.standing)
            self.values[f"{name}_agreement"] = f"{arm.agreement:.0f}"
            self.values[f"{name}_offset_mm"] = f"{arm.offset_mm:.1f}"


class Diagnostics:
    """Publishes once a second and at each change. Logs changes only."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._published = 0
        self._messages: list[str] = []
        self._current: dict[str, tuple[str, int]] = {}
        self._logged: dict[str, tuple[str, bool]] = {}
        self._last_seen: dict[str, int] = {}

    def report(self, statuses: Sequence[Status]) -> None:
        now = time.monotonic_ns()
        for status in statuses:
            self._log_headline(status, now)
            self._log_conditions(status, now)
        array = DiagnosticArray(status=list(map(self._message, statuses)))
        messages = [status.message for status in array.status]
        if messages != self._messages or now - self._published >= _PERIOD:
            array.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(array)
            self._messages, self._published = messages, now

    def _message(self, status: Status) -> DiagnosticStatus:
        return DiagnosticStatus(
            name=f"{self._node.get_fully_qualified_name()[1:]}: {status.name}",
            hardware_id=status.topic,
            level=status.level,
            message=" | ".join([status.headline, *status.warnings, *status.notes]),
            values=[KeyValue(key=key, value=value) for key, value in status.values.items()],
        )

    def _log_headline(self, status: Status, now: int) -> None:
        """Name a silence that outlasts one report, and warn of one that outlasts a restart."""
        headline, since = self._current.get(status.name, ("", now))
        if status.headline != headline:
            self._current[status.name] = status.headline, now
            if status.silence:
                return
        warns = bool(status.silence and not status.silence.expected and now - since > _PATIENCE)
        if (status.headline, warns) != self._logged.get(status.name):
            self._logged[status.name] = status.headline, warns
            self._log(status.headline, warns)

    def _log_conditions(self, status: Status, now: int) -> None:
        known = {text: t for text, t in self._last_seen.items() if now - t < _REPEAT_AFTER}
        texts = dict.fromkeys(status.warnings, True)
        texts |= dict.fromkeys([] if status.silence else status.notes, False)
        for text in texts:
            if text not in known:
                self._log(text, warns=texts[text])
        self._last_seen = known | dict.fromkeys(texts, now)

    def _log(self, text: str, warns: bool) -> None:
        if warns:  # rclpy ties a severity to each line of source.
            self._node.get_logger().warning(text)
        else:
            self._node.get_logger().info(text)


def _why_silent(statistics: Statistics, subscription: ImageSubscription, now: int) -> Silence:
    topic, offer = subscription.topic, subscription.offer
    if now - statistics.last_arrival <= _QUIET:
        cause = statistics.fault or "the network is still at work"
        just_began = statistics.received <= 1 and not statistics.fault
        return Silence(f"images come on {topic}, but {cause}", just_began)
    if offer is None:
        return Silence(f"waiting for {topic}, which nothing publishes")
    if subscription.terms.reliable and not offer.reliable:
        return Silence(
            f"waiting for {topic}, which is best effort while the reliability parameter is not"
        )
    if now - max(statistics.last_arrival, subscription.since_ns) > _PATIENCE:
        return Silence(f"waiting for {topic}, whose publisher sends nothing that arrives")
    is_first = statistics.last_arrival < subscription.since_ns
    return Silence(f"waiting for the {'first' if is_first else 'next'} image on {topic}", is_first)
