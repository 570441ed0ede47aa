from contextlib import ExitStack
from pathlib import Path

import pytest
from support.editor import SUGGESTED, FakeSam, FakeSegmenter, write_recording

from toolseg_ros.labelling.editor import models, worklist
from toolseg_ros.labelling.editor.server import make_app
from toolseg_ros.labelling.editor.session import Session, Settings
from toolseg_ros.recordings import ReadOptions


@pytest.fixture
def pegs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_recording("pegs")


@pytest.fixture
def start(pegs, monkeypatch):
    """Start a session whose models are fakes, and wait until its frames can be reached."""
    monkeypatch.setattr(models.Segmenter, "load", lambda *_: FakeSegmenter())
    monkeypatch.setattr(models, "load_drafter", lambda *_: FakeSegmenter())
    monkeypatch.setattr(models.Models, "_sam", FakeSam())
    monkeypatch.setattr(worklist, "choose_frames", lambda *_, **__: SUGGESTED)

    def start_session(recording=pegs, options=None, sam="fake", **settings):
        session = Session(Settings(Path(recording), options or ReadOptions(), sam=sam, **settings))
        while session.frames.index_next():
            pass
        return stack.enter_context(session)

    with ExitStack() as stack:
        yield start_session


@pytest.fixture
def connect(start):
    """Start a session, and return a client of its server."""
    return lambda *given, **named: make_app(start(*given, **named), "token").test_client()
