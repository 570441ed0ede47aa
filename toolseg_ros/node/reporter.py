"""Health, told to /diagnostics and to the log."""

import time
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from toolseg_ros.node.health import Health

_PERIOD = 1.0  # Seconds between reports while nothing changes.
_REPEAT_AFTER = 30.0  # Seconds that a condition must be gone before the log names it again.


class Reporter:
    """Publishes once a second and at each change. Logs changes only."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._published = 0.0
        self._messages: list[str] = []
        self._previous: dict[str, Health] = {}
        self._logged_headlines: dict[str, str] = {}
        self._last_seen: dict[str, float] = {}

    def report(self, healths: Sequence[Health]) -> None:
        now = time.monotonic()
        for health in healths:
            self._log_headline(health)
            self._log_conditions(health, now)
            self._previous[health.name] = health
        statuses = [self._status(health) for health in healths]
        messages = [status.message for status in statuses]
        if messages != self._messages or now - self._published >= _PERIOD:
            array = DiagnosticArray(status=statuses)
            array.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(array)
            self._messages, self._published = messages, now

    def _status(self, health: Health) -> DiagnosticStatus:
        level = DiagnosticStatus.WARN if health.silence or health.warnings else DiagnosticStatus.OK
        return DiagnosticStatus(
            name=f"{self._node.get_fully_qualified_name()[1:]}: {health.name}",
            hardware_id=health.topic,
            level=DiagnosticStatus.ERROR if health.failed else level,
            message=" | ".join([_headline(health), *health.warnings, *health.notes]),
            values=[KeyValue(key=key, value=value) for key, value in health.values.items()],
        )

    def _log_headline(self, health: Health) -> None:
        headline = _headline(health)
        previous = self._previous.get(health.name)
        if headline == self._logged_headlines.get(health.name):
            return
        if not health.silence:
            self._node.get_logger().info(headline)
        elif previous and previous.silence:  # A silence that ends at once needs no warning.
            self._node.get_logger().warning(headline)
        else:
            return
        self._logged_headlines[health.name] = headline

    def _log_conditions(self, health: Health, now: float) -> None:
        known = {text: t for text, t in self._last_seen.items() if now - t < _REPEAT_AFTER}
        notes = [] if health.silence else health.notes
        for text in health.warnings:
            if text not in known:
                self._node.get_logger().warning(text)
        for text in notes:
            if text not in known:
                self._node.get_logger().info(text)
        self._last_seen = known | dict.fromkeys([*health.warnings, *notes], now)


def _headline(health: Health) -> str:
    return f"no masks: {health.silence}" if health.silence else f"masking {health.topic}"
