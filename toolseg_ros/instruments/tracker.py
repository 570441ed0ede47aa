"""The stage after the network that turns one stream's logits into instruments."""

import numpy as np

from toolseg_ros.instruments.identity import Identities
from toolseg_ros.instruments.instrument import HasMask, IdImage, Instrument
from toolseg_ros.instruments.planes import Planes
from toolseg_ros.instruments.regions import divide


class InstrumentTracker:
    """Follows the instruments of one eye. It looks only backwards."""

    def __init__(self) -> None:
        self._identities = Identities()

    def reset(self) -> None:
        """Forget every instrument, and start the ids again."""
        self._identities.forget()

    def share_ids(self, other: "InstrumentTracker") -> None:
        """Give an instrument the same id here and in the other eye."""
        self._identities.other_eye = other._identities
        other._identities.other_eye = self._identities

    def follow(self, planes: Planes, source: HasMask) -> tuple[IdImage, tuple[Instrument, ...]]:
        """Take the next frame."""
        tracks = self._identities.assign(divide(planes))
        labels = np.zeros_like(planes.inside)
        ids, instruments = IdImage(labels, planes.canvas, source), []
        for track in tracks:
            region = track.region
            labels |= region.pixels & np.uint8(track.id)
            tip, entry = planes.in_frame(region.end), planes.in_frame(region.start)
            width = planes.scale[0] * region.area / (abs(region.end - region.start) + 1)
            sureness = float(np.tanh(planes.mask[region.pixels > 0].mean() / 4))
            instruments.append(
                Instrument(track.id, ids, None, tip, (tip, None), None, entry, width, sureness)
            )
        return ids, tuple(instruments)
