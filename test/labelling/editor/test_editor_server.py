"""The guards, the work in the background, and what the command refuses."""

import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from support.editor import (
    DRAFT,
    JAWS,
    SHAFT,
    SHAPE,
    FakeSegmenter,
    Tab,
    painting,
    wait_until,
)

from toolseg_ros.labelling.editor import models, server, worklist
from toolseg_ros.labelling.editor.painting import from_runs
from toolseg_ros.labelling.editor.regions import Window


def state(client, place=4, **more):
    return client.post("/token/state", json={"place": place, **more}).json


def test_only_the_token_from_a_local_page_gets_in(connect):
    client = connect()

    def status(path="/token/frames/0", **headers):
        with client.get(path, headers={"Host": "127.0.0.1:8642", **headers}) as response:
            return response.status_code

    for host in ("127.0.0.1:8642", "localhost:9000", "[::1]:9000", "localhost"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 200
    for host in ("rebound.invalid:8642", "localhost.invalid", "localhost:1@x.invalid", ""):
        assert status(Host=host) == 403
    for origin in ("http://page.invalid", "http://127.0.0.1:9000", "null"):
        assert status(Origin=origin) == 403
    for path in ("/", "/frames/0", "/toke/", "/tokenx/", "/töken/", "/wrong/page/main.js"):
        assert status(path) == 403
    assert (
        client.post("/token/training", json={"minutes": 1}, headers={"Origin": "null"}).status_code
        == 403
    )


def test_it_serves_the_page_and_this_recording_and_nothing_else(connect):
    client = connect()
    for path in ("", "page/main.js", "leaflet/leaflet.js", "frames/7/picture"):
        with client.get(f"/token/{path}") as response:
            assert response.status_code == 200
            assert "default-src 'self'" in response.headers["Content-Security-Policy"]
            assert response.headers["Cache-Control"] == "no-store"
    outside = ("page/../api.py", "page/%2e%2e/api.py", "leaflet/../__init__.py", "frames/8/picture")
    for path in (*outside, "frames/-1", "frames/frame0.png", "training/0/after"):
        assert client.get(f"/token/{path}").status_code == 404


def test_it_listens_on_loopback_and_moves_on_from_a_busy_port(monkeypatch, toolseg, pegs):
    with server.listen(0) as taken:
        host, port = taken.getsockname()
        assert host == "127.0.0.1"
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.listen(None) as other:
            assert other.family == socket.AF_INET
            assert other.getsockname()[1] != port
        assert "choose with --port" in toolseg("label", "edit", pegs, "--port", port).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent", "absent does not exist"),
        ("pegs --out mine.safetensors", "mine.safetensors"),
        ("pegs --model absent.safetensors", "absent.safetensors"),
        ("pegs --frames 20:", "has only 8 frames"),
    ],
)
def test_bad_input_is_one_line_and_makes_no_store(toolseg, pegs, arguments, cause):
    Path("mine.safetensors").touch()
    result = toolseg("label", "edit", *arguments.split(), "--port", 0)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert cause in result.err
    assert not Path("pegs_labels").exists()


def test_the_page_works_before_the_slow_models_and_gets_their_draft_later(connect, monkeypatch):
    go, better = threading.Event(), painting((SHAFT, 85), (JAWS, 255))
    monkeypatch.setattr(models, "load_drafter", lambda *_: go.wait(60) and FakeSegmenter(better))
    monkeypatch.setattr(worklist, "choose_frames", lambda *_, **__: go.wait(60) and ["frame6"])
    client = connect()
    early, tab = state(client, 2), Tab(client, 2)
    assert (early["choosing"], early["clicks"]["ready"], tab.load()) == (0, False, "quick")
    np.testing.assert_array_equal(tab.mask, DRAFT)
    go.set()
    wait_until(lambda: state(client, 2)["marks"] == [[6, "draft"]])
    assert tab.load() == "draft"
    np.testing.assert_array_equal(tab.mask, better)
    np.testing.assert_array_equal(Tab(client, 6).mask, better)
    assert [path.name for path in Path("pegs_labels/drafts").iterdir()] == ["frame6.png"]


def test_it_opens_again_on_the_list_as_it_was_left(connect, monkeypatch):
    client = connect()
    wait_until(lambda: len(state(client)["marks"]) == 3)
    Tab(client, 4).do("accept")
    monkeypatch.setattr(worklist, "choose_frames", lambda *_, **__: ["frame1", "frame7"])
    client = connect()

    def listed():
        wait_until(lambda: state(client)["choosing"] is None)
        return [(item["place"], item["done"]) for item in state(client)["list"]]

    assert listed() == [(4, True), (1, False), (6, False)]
    client.post("/token/more")
    assert listed() == [(4, True), (1, False), (6, False), (7, False)]


def test_sam_answers_in_the_frames_pixels_whatever_part_it_looked_at(start):
    session = start()
    client, view = server.make_app(session, "token").test_client(), [0.45, 0.4, 0.75, 0.6]
    wait_until(lambda: state(client, view=view) and session.models.encoded(6, Window()))
    whole, close = (session.models.encoded(4, w) for w in (Window(), Window.around(view)))
    assert whole is not close

    def region(*points, **more):
        runs = client.post("/token/region", json={"place": 4, "points": points, **more}).json
        return from_runs(runs["runs"], SHAPE)

    jaws = painting((JAWS, 1))
    assert (region([70, 48]) == jaws).all()
    assert (region([70, 48], view=view) == jaws).all()
    assert (region([65, 30], [74, 66]) == painting((np.s_[42:54, 65:75], 1))).all()
    small, medium, large = (region([70, 48], extent=e).sum() for e in ("small", "medium", "large"))
    assert small < medium == jaws.sum() < large


def test_a_damaged_frame_says_so_and_stops_nothing(pegs, connect):
    (pegs / "frame4.png").write_bytes(b"not a picture")
    client = connect()
    assert client.get("/token/frames/4").json == {"error": "frame frame4 is damaged"}
    wait_until(lambda: len(state(client)["marks"]) == 2)
    assert Tab(client, 5).load() in ("quick", "draft")
