"""The control for kinematics: a recording whose joints do not belong to its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from toolseg_ros.labels import MaskFolder, StorePlace, TopicLabels
from toolseg_ros.recordings import ReadOptions, Recording, Wanted
from toolseg_ros.stream import Frame, JointLayout


@dataclass(frozen=True)
class _ShuffledOptions(ReadOptions):
    """The frame cache knows a recording by its path and options, and must tell the two apart."""


class ShuffledJoints(Recording):
    """Gives each frame the joints from half a recording away.

    They keep their range and their smoothness, so the pre-trained encoder sees nothing strange.
    Noise in their place could do harm, which would pass for the worth of the true joints.
    """

    def __init__(self, source: Recording) -> None:
        super().__init__(source.path, _ShuffledOptions(**vars(source.options)))
        self._source = source
        self.labels = source.labels

    @property
    def frame_count(self) -> int:
        return self._source.frame_count

    @property
    def store_place(self) -> StorePlace:
        return self._source.store_place

    @property
    def layout(self) -> JointLayout:
        return self._source.layout

    def files(self) -> list[Path]:
        return self._source.files()

    def frames(self, layout: JointLayout, only: Wanted | None = None) -> Iterator[Frame]:
        joints = {frame.name: frame.joints for frame in self._source.frames(layout)}
        names, half = list(joints), len(joints) // 2
        lenders = dict(zip(names, names[half:] + names[:half], strict=True))
        for frame in self._source.frames(layout, only):
            yield replace(frame, joints=joints[lenders[frame.name]])

    def _own_labels(self) -> MaskFolder | TopicLabels:
        return self.labels.topic or self.labels.folder
