"""What a propagation has left to do."""

from dataclasses import dataclass

from toolseg_ros.digests import digest_value
from toolseg_ros.labelling.gaps import Gap, Plan, Seed, Step
from toolseg_ros.labelling.store import LabelStore
from toolseg_ros.labels import Origin

BLOCK = 32
"""Frames whose features are held at once."""


@dataclass(frozen=True)
class Work:
    """Each label keeps its recipe, so the labels are the only state."""

    store: LabelStore
    plan: Plan
    tracker_name: str
    agreement: float
    """The IoU between the passes, in percent, below which a frame is flagged."""

    def recipe(self, *seeds: Seed) -> str:
        """Identify everything that a label from these seeds depends on."""
        used = [(seed.name, seed.digest) for seed in seeds]
        return digest_value((self.tracker_name, self.agreement, used))

    def wants(self, name: str, recipe: str) -> bool:
        """Tell whether the frame is unlabelled, or has a machine's label that we may improve."""
        label = self.store.label(name)
        if label and (label.recipe == recipe or (label.origin is Origin.CHROMA and label.usable)):
            return False
        return self.store.open_to_machines(name)

    def blocks(self, gap: Gap) -> list[list[Step]]:
        """List the gap's unfinished blocks. The last is full, since it adjoins its seed."""
        ends, recipe = range(len(gap.steps), 0, -BLOCK), self.recipe(gap.before, gap.after)
        blocks = (gap.steps[max(end - BLOCK, 0) : end] for end in reversed(ends))
        return [b for b in blocks if any(self.wants(step.name, recipe) for step in b)]

    def owes(self, seed: Seed) -> bool:
        """Tell whether the seed's own mask has yet to be made from its clicks."""
        return bool(seed.clicks) and self.wants(seed.name, self.recipe(seed))
