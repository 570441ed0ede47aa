"""What the page can ask of the server. Frames go by their place, so no request names a file."""

from typing import Annotated, Any, TypeAlias

import cv2
from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from toolseg_ros.cache import digest_value
from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.labelling.editor.corrections import Change, Status
from toolseg_ros.labelling.editor.painting import to_painting, to_runs
from toolseg_ros.labelling.editor.regions import Extent, Window
from toolseg_ros.labelling.editor.session import NotIndexedError, Session
from toolseg_ros.labelling.editor.training import Finished, Running, Training
from toolseg_ros.labelling.editor.worklist import DONE
from toolseg_ros.labels import fingerprint
from toolseg_ros.stream import at_size_of, draw_overlay, encode_jpeg, thumbnail
from toolseg_ros.validation import describe

Json: TypeAlias = dict[str, Any]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Point: TypeAlias = tuple[FiniteFloat, FiniteFloat]

_PICTURE_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 97]  # It is looked at enlarged and brightened.
_THUMBNAIL_SIDE = 320
_QUICK = "quick"  # The status, and the revision, of a draft that a better one will replace.
_RETRY = 503  # The page keeps a change that gets this answer, and sends it again.


class _View(BaseModel):
    place: NonNegativeInt
    view: tuple[Share, Share, Share, Share] = (0, 0, 1, 1)


class _Prompt(_View):
    points: tuple[Point] | tuple[Point, Point]
    """A click, or the top left and bottom right of a box."""
    extent: Extent = Extent.AUTO


class _Train(BaseModel):
    minutes: Annotated[float, Field(gt=0, le=600)]


def api(session: Session) -> Blueprint:
    """Route the requests to a session."""
    routes, answers = Blueprint("api", __name__), _Answers(session)
    for rule, method, answer in (
        ("state", "POST", answers.state),
        ("frames/<int:place>", "GET", answers.frame),
        ("frames/<int:place>/picture", "GET", answers.picture),
        ("frames/<int:place>/thumbnail", "GET", answers.thumbnail),
        ("region", "POST", answers.region),
        ("changes", "POST", answers.save),
        ("more", "POST", answers.choose_more),
        ("training", "POST", answers.train),
        ("training", "DELETE", answers.stop_training),
        ("training/<int:number>/<any(before, after):side>", "GET", answers.comparison),
    ):
        routes.add_url_rule(rule, view_func=answer, methods=[method])
    routes.register_error_handler(ValidationError, lambda fault: ({"error": describe(fault)}, 400))
    for kind, status in ((ToolsegError, 409), (NotIndexedError, _RETRY), (OSError, _RETRY)):
        routes.register_error_handler(kind, lambda f, s=status: ({"error": one_line(f)}, s))
    return routes


class _Answers:
    def __init__(self, session: Session) -> None:
        self._session, self._frames, self._models = session, session.frames, session.models
        self._corrections, self._training = session.corrections, session.training

    def state(self) -> Json:
        """All that changes without the page's doing. The page asks twice a second."""
        asked, session, frames = (
            _View.model_validate_json(request.data),
            self._session,
            self._frames,
        )
        place, window = self._known(asked.place), Window.around(asked.view)
        session.look_at(place, window)
        recording, store = frames.recording, session.labelled.store.folder.absolute()
        choosing = session.worklist.progress  # Read first: at None, the list below is whole.
        statuses = self._corrections.statuses()
        return {
            "recording": recording.name,
            "store": str(store),
            "storeId": digest_value((store, recording.options.frames)),
            "first": recording.numbers.start,
            "count": len(frames.names) if frames.indexed else recording.frame_count,
            "reachable": len(frames.names),
            "marks": [[frames.places[k], s] for k, s in statuses.items() if k in frames.places],
            "list": [
                {
                    "place": frames.places[key],
                    "status": statuses.get(key),
                    "done": statuses.get(key) in DONE,
                    "revision": self._corrections.revision(key),
                }
                for key in session.worklist.listed()
                if key in frames.places
            ],
            "labels": sum(status in DONE for status in statuses.values()),
            "choosing": choosing,
            "revision": self._revision(place),
            "clicks": {
                "ready": self._models.encoded(place, window) is not None,
                "whyNot": self._models.why_no_sam,
            },
            "training": _training_state(self._training),
            "problem": session.problem,
            "refusal": session.refusal,
        }

    def frame(self, place: int) -> Json:
        frame = self._frames[self._known(place)]
        revision = self._revision(place)
        stored = self._corrections.read(frame)
        annotation = stored.annotation if stored else self._models.draft(place)
        return {
            "name": frame.name,
            "width": frame.rgb.shape[1],
            "height": frame.rgb.shape[0],
            "picture": fingerprint(frame.rgb).hex(),
            "runs": to_runs(to_painting(annotation.resized(frame.rgb.shape))),
            "revision": revision,
            "status": Status.of(stored.label)
            if stored
            else _QUICK
            if revision == _QUICK
            else "draft",
            "origin": ": ".join(filter(None, [str(stored.label), stored.label.flag]))
            if stored
            else "",
        }

    def picture(self, place: int) -> Response:
        bgr = cv2.cvtColor(self._frames[self._known(place)].rgb, cv2.COLOR_RGB2BGR)
        return _jpeg(cv2.imencode(".jpg", bgr, _PICTURE_QUALITY)[1].tobytes())

    def thumbnail(self, place: int) -> Response:
        frame = self._frames[self._known(place)]
        small = thumbnail(frame.rgb, _THUMBNAIL_SIDE)
        if stored := self._corrections.read(frame):
            small = draw_overlay(small, at_size_of(small, stored.annotation.mask))
        return _jpeg(encode_jpeg(small))

    def region(self) -> Json:
        asked = _Prompt.model_validate_json(request.data)
        encoded = self._models.encoded(self._known(asked.place), Window.around(asked.view))
        if encoded is None:
            raise ToolsegError("SAM has not looked at this frame yet")
        prompt = [value for point in asked.points for value in point]
        return {"runs": to_runs(encoded.select(prompt, asked.extent))}

    def save(self) -> Json:
        self._session.save(Change.model_validate_json(request.data))
        return {}

    def choose_more(self) -> Json:
        self._session.choose_more()
        return {}

    def train(self) -> Json:
        self._training.start(_Train.model_validate_json(request.data).minutes)
        return {}

    def stop_training(self) -> Json:
        self._training.stop()
        return {}

    def comparison(self, number: int, side: str) -> Response:
        state = self._training.state
        if not isinstance(state, Finished) or number >= len(state.pictures):
            abort(404)
        return _jpeg(state.pictures[number][side])

    def _known(self, place: int) -> int:
        return place if place < len(self._frames.names) else abort(404)

    def _revision(self, place: int) -> str:
        stored = self._corrections.revision(self._frames.names[place])
        return stored or ("draft" if self._models.has_draft(place) else _QUICK)


def _training_state(training: Training) -> Json:
    state = training.state
    fields = {k: v for k, v in state._asdict().items() if k != "pictures"} if state else {}
    phases: dict[type, str] = {Running: "running", Finished: "finished"}
    return {"phase": phases.get(type(state), "idle"), "out": str(training.out), **fields}


def _jpeg(data: bytes) -> Response:
    return Response(data, mimetype="image/jpeg")
