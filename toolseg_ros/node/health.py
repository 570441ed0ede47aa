"""How one image input is doing, and if it gives no masks, why."""

from dataclasses import dataclass, field

from toolseg_ros.instruments import Arms
from toolseg_ros.node.feed import Feed
from toolseg_ros.node.graph import Offer
from toolseg_ros.node.image_input import ImageInput
from toolseg_ros.node.tally import Tally
from toolseg_ros.stream import SECOND

_QUIET = SECOND
"""With no mask for this long, the node owes an explanation."""


@dataclass
class Health:
    """One status of /diagnostics."""

    name: str
    topic: str
    silence: str = ""
    """Why there are no masks. Empty while there are."""
    failed: bool = False
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is unusual but an ordinary part of some rigs, such as having no ECM."""
    values: dict[str, str] = field(default_factory=dict)

    def examine(self, feed: Feed, image_input: ImageInput, offer: Offer | None, now: int) -> None:
        """Add what an active feed has to say. `offer` is that of the topic's publishers."""
        if now - feed.tally.last_mask > _QUIET:
            self.silence = _why_silent(feed.tally, image_input, offer, now)
        events = feed.tally.events(now)
        self.failed = "error" in events
        self.warnings += events.values()
        if not self.silence:
            self.warnings += feed.aligner.conditions()
        arms = feed.aligner.arm_states(now)
        self.notes += [f"{arm}: {state}" for arm, state in arms.items() if str(state) != "ok"]
        self.values |= {"transport": str(image_input.terms), **feed.tally.figures(now)}
        self.values |= {arm: str(state) for arm, state in arms.items()}
        if (projected := feed.arms) and not self.silence:
            self._add_projection(projected)

    def _add_projection(self, arms: Arms) -> None:
        self.warnings += arms.warnings
        self.values["projection_iou"] = f"{arms.iou:.0f}"
        for name, arm in arms.each.items():
            self.values[f"{name}_projection"] = str(arm.standing)
            self.values[f"{name}_agreement"] = f"{arm.agreement:.0f}"
            self.values[f"{name}_offset_mm"] = f"{arm.offset_mm:.1f}"


def _why_silent(tally: Tally, image_input: ImageInput, offer: Offer | None, now: int) -> str:
    topic = image_input.topic
    if now - tally.last_arrival <= _QUIET:
        return f"images come on {topic}, but {tally.fault or 'the network is still at work'}"
    if offer is None:
        return f"waiting for {topic}, which nothing publishes"
    if image_input.terms.reliable and not offer.reliable:
        return f"waiting for {topic}, which is best effort while the reliability parameter is not"
    return f"waiting for {topic}, whose publisher sends nothing that arrives"
