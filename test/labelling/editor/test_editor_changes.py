"""What each change leaves in the label store."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.bags import read_frames, save_image
from support.editor import (
    DRAFT,
    JAWS,
    PEG,
    SHAFT,
    Tab,
    painting,
    stored,
    wait_until,
    write_recording,
)
from support.label_files import Store, load, snapshot

from toolseg_ros.labelling.editor.painting import VALUES, from_runs, repainted, to_painting, to_runs
from toolseg_ros.labels import Annotation, Origin
from toolseg_ros.recordings import ReadOptions

STEPS = {"brush": (JAWS, 255), "click": (PEG, 0)}
paintings = arrays(np.uint8, (3, 4), elements=st.sampled_from(sorted(map(int, VALUES))))


def act(tab, action):
    return tab.do(action) if action == "accept" else tab.do(action, STEPS[action])


def origin(recording, name="frame4"):
    label, _ = stored(recording, name)
    return label and (label.origin, label.method)


def assert_shows(recording, expected, name="frame4"):
    np.testing.assert_array_equal(to_painting(stored(recording, name)[1]), expected)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(paintings, paintings, paintings)
def test_a_change_alters_just_the_pixels_that_differ(held, before, after):
    blank = np.zeros_like(held)
    result = repainted(repainted(Annotation(blank), blank, held), before, after)
    assert (to_painting(result) == np.where(before != after, after, held)).all()
    assert (from_runs(to_runs(held), held.shape) == held).all()


@pytest.mark.parametrize(
    ("actions", "expected", "status"),
    [
        ("accept", (Origin.PERSON, "checked"), "accepted"),
        ("click", (Origin.MODEL, "clicks"), "clicked"),
        ("click accept", (Origin.PERSON, "clicks"), "corrected"),
        ("accept click", (Origin.PERSON, "clicks"), "corrected"),
        ("brush", (Origin.PERSON, "brush"), "corrected"),
        ("brush click accept", (Origin.PERSON, "brush"), "corrected"),
    ],
)
def test_each_action_has_its_origin_and_undo_takes_it_back(
    pegs, connect, actions, expected, status
):
    tab = Tab(connect())
    changes, origins = [], []
    for action in actions.split():
        origins.append(origin(pegs))
        changes.append(act(tab, action))
    assert origin(pegs) == expected
    assert_shows(pegs, tab.mask)
    assert tab.load() == status
    assert (load("pegs_labels/drafts/frame4.png") > 0).tolist() == (DRAFT > 0).tolist()
    is_scored = read_frames(pegs)[4].label is not None
    assert is_scored == (expected[0] is Origin.PERSON)

    undos = []
    for change in reversed(changes):
        undos.append(tab.undo(change))
        assert origin(pegs) == origins.pop()
    for undo in reversed(undos):
        tab.undo(undo)
    assert origin(pegs) == expected
    assert not Path("pegs_labels/replaced").exists()


def test_no_machine_replaces_what_a_person_clicked(pegs, connect):
    act(tab := Tab(connect()), "click")
    assert not Store(pegs).put("frame4", painting((PEG, 255)), Origin.MODEL, "sam2")
    assert_shows(pegs, tab.mask)


def test_undo_brings_back_a_flag_and_the_ids(pegs, connect):
    ids = painting((SHAFT, 7))
    Store(pegs).put("frame4", painting((SHAFT, 255)), Origin.MODEL, "sam2", "odd", instruments=ids)
    tab = Tab(connect())
    assert (tab.frame["status"], tab.frame["origin"]) == ("flagged", "model-labelled (sam2): odd")
    change = tab.do("brush", (np.s_[:, :30], 0))
    assert stored(pegs, "frame4")[1].instruments[SHAFT].any(axis=0).sum() == 30
    tab.undo(change)
    label, found = stored(pegs, "frame4")
    assert (label.origin, label.flag) == (Origin.MODEL, "odd")
    np.testing.assert_array_equal(found.instruments, ids)


def test_an_earlier_label_is_kept_once_and_the_recordings_own_is_not_touched(pegs, connect):
    own = painting((SHAFT, 255))
    save_image(pegs / "ground_truth" / "frame1.png", own[::2, ::2])
    Store(pegs).put("frame4", own, Origin.PERSON)
    recording, client = snapshot(pegs), connect()
    for tab in (Tab(client, 4), Tab(client, 1)):
        changes = act(tab, "brush"), tab.do("click", (PEG, 1))
        assert_shows(pegs, tab.mask, tab.frame["name"])
    (kept,) = Path("pegs_labels/replaced").rglob("*.png")
    np.testing.assert_array_equal(load(kept), own)
    for change in reversed(changes):
        tab.undo(change)
    assert origin(pegs, "frame1") == (Origin.UNKNOWN, "")
    assert snapshot(pegs) == recording


@pytest.mark.parametrize("servers", [1, 2])
def test_two_tabs_both_keep_their_work(pegs, connect, servers):
    clients = [connect() for _ in range(servers)]
    first, second = Tab(clients[0]), Tab(clients[-1])
    jaws = act(first, "brush")
    act(second, "click")
    assert_shows(pegs, painting((SHAFT, 85), (JAWS, 255)))
    assert "changed elsewhere" in second.send(second.make("accept"), 409)
    first.undo(jaws)
    assert_shows(pegs, painting((SHAFT, 85)))


def test_a_change_that_is_sent_twice_counts_once(pegs, connect):
    tab = Tab(connect())
    change = act(tab, "brush")
    tab.do("brush", (JAWS, 170))
    tab.send(change)
    assert_shows(pegs, tab.mask)


def test_a_later_server_saves_an_undo_that_leaves_only_the_draft(pegs, connect):
    tab = Tab(connect())
    undo = tab.make_undo(act(tab, "brush"))
    Tab(connect()).send(undo)
    assert origin(pegs) is None


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"after": [0, 5]}, 409, "not of its frame's size"),
        ({"after": [0, 2**60]}, 409, "not of its frame's size"),
        ({"after": [9, 96 * 128]}, 400, "value that no mask has"),
        ({"frame": "../frame4"}, 409, "not among the frames"),
        ({"picture": "00ff" * 150}, 409, "another picture"),
        ({"picture": "00"}, 409, "another picture"),
    ],
)
def test_a_bad_change_is_refused_and_nothing_is_written(pegs, connect, fields, status, cause):
    tab = Tab(connect())
    before = snapshot()
    assert cause in tab.send(tab.make("brush", (JAWS, 1), **fields), status)
    assert snapshot() == before


def test_the_store_of_an_earlier_recording_takes_nothing(pegs, connect):
    Store(pegs).put("frame2", painting((SHAFT, 255)), Origin.PERSON)
    write_recording(pegs, shade=20)
    client = connect()
    wait_until(lambda: client.post("/token/state", json={"place": 0}).json["refusal"])
    tab = Tab(client)
    assert "another picture" in tab.send(tab.make("brush", (JAWS, 1)), 409)


def test_labels_go_to_the_chosen_folder_under_their_own_names(pegs, connect):
    client = connect(options=ReadOptions(labels="elsewhere", frames=range(3, 6)))
    act(Tab(client, 1), "brush")
    assert [path.name for path in Path("elsewhere").glob("*.png")] == ["frame4.png"]
    assert client.get("/token/frames/3").status_code == 404
    assert not Path("pegs_labels").exists()
