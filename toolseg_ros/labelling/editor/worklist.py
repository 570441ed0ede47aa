"""The frames that the editor offers for correction, most useful first."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError

from toolseg_ros.inference import Segmenter
from toolseg_ros.labelling.editor.corrections import Status
from toolseg_ros.labelling.recording import LabelledRecording, spaced
from toolseg_ros.labelling.select import choose_frames
from toolseg_ros.labels import frame_key

DONE = (Status.CORRECTED, Status.ACCEPTED, Status.LABELLED)

_WORKED_ON = (Status.DRAFT, Status.CLICKED, Status.CORRECTED, Status.ACCEPTED)
_CANDIDATES = 200  # Fewer than `label select` looks at, since a person is waiting.


class Worklist:
    """Starts with what the store has waiting, so that the editor opens where it was left.

    Frames are only ever added, at the end: nothing moves under the person's hand.
    """

    def __init__(self, statuses: Callable[[], dict[str, Status]], count: int) -> None:
        self._statuses, self._count = statuses, count
        flagged = [key for key, status in statuses().items() if status is Status.FLAGGED]
        self._keys = dict.fromkeys(spaced(flagged, count))
        self._lock = threading.Lock()
        self.progress: float | None = 0.0
        """How far the choice of more frames has come, or None if none is under way."""

    def listed(self) -> list[str]:
        """List the chosen frames, and all that have been worked on."""
        worked_on = [key for key, status in self._statuses().items() if status in _WORKED_ON]
        with self._lock:
            self._keys |= dict.fromkeys(worked_on)
            return list(self._keys)

    def waiting(self) -> list[str]:
        """List the frames that are not done yet."""
        statuses = self._statuses()
        return [key for key in self.listed() if statuses.get(key) not in DONE]

    def extend(self, source: LabelledRecording, starter: Segmenter, stop: threading.Event) -> None:
        """Look through the recording, and add the frames most worth correcting."""

        def report(share: float) -> None:
            if stop.is_set():
                raise CancelledError
            self.progress = share

        wanted = self._count + len(self.waiting())  # Those may well be chosen again.
        names = choose_frames(source, starter, wanted, candidates=_CANDIDATES, report=report)
        with self._lock:
            new = [key for key in map(frame_key, names) if key not in self._keys]
            self._keys |= dict.fromkeys(new[: self._count])
