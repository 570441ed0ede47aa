import re
import shlex
from html import unescape
from pathlib import Path

import pytest
from support.bags import save_image
from support.label_files import Store, box, labels_of, load, snapshot

from toolseg_ros.labels import Origin


@pytest.fixture
def review(clip, toolseg):
    """frame0 has the recording's own label, frame5 a draft, and the rest a machine's labels."""
    save_image(clip / "ground_truth/frame0.png", box())
    store = Store(clip)
    for number in range(1, 5):
        store.put(f"frame{number}", box(), Origin.MODEL, "sam2", "in doubt" * (number == 4))
    store.put_draft("frame5", box())
    return lambda *arguments: toolseg("label", "review", clip, *arguments)


def counted(**options):
    return "".join(name[-1] for name in labels_of("clip", **options))


def test_the_sheet_puts_the_flagged_first_and_spaces_the_rest(review):
    assert "1 flagged" in review().out
    assert "Wrote 3 of 6 frames to clip_review.html" in review("--count", 3).out
    page = Path("clip_review.html").read_text()
    assert re.findall(r"<b>(\w+)</b>", page) == ["frame4", "frame0", "frame5"]
    assert "model-labelled (sam2)" in page and "in doubt" in page
    Path("notes.html").write_text("mine")
    assert "exists" in review("--out", "notes.html").err


def test_a_picture_shows_the_label_over_its_frame(review):
    review("--out", "sheet.png", "--count", 1)
    tile, frame = load("sheet.png")[:288, :384].astype(int), load("clip/images/frame4.png")
    redness = tile[3::6, 3::6, 0] / frame[..., 0].mean()
    assert redness[box() > 0].mean() < 0.8 * redness[box() == 0].mean()


def test_rejecting_deletes_nothing_and_can_be_undone(clip, review):
    masks = {path: data for path, data in snapshot().items() if path.suffix == ".png"}
    Path("bad.txt").write_text("# by eye\r\nframe0.png\r\n\r\n", "utf-8-sig")
    assert (
        "Rejected 3 frames" in review("--reject", "frame2..frame3", "--reject-file", "bad.txt").out
    )
    assert counted(model_labels=True) == "1"
    assert masks.items() <= snapshot().items()
    review("--restore", "frame0, frame3", "--reject-flagged", "--out", "sheet.html")
    assert counted(model_labels=True) == "013"
    assert Path("sheet.html").read_text().count('class="rejected"') == 2


def test_accepting_makes_a_label_or_a_draft_a_persons(clip, review):
    review("--accept", "frame4", "--accept", "frame5")
    assert counted() == "045"
    assert not Store(clip).open_to_machines("frame4")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--reject frame1,frame9", "no label is named frame9"),
        ("--reject frame1..frame3 --accept frame2", "two verdicts name frame2"),
        ("--reject frame1 --out sheet.pdf", "must end in"),
        ("--reject frame0 --labels clip/ground_truth", "not a label store"),
    ],
)
def test_a_bad_verdict_changes_nothing(review, arguments, cause):
    before = snapshot()
    assert cause in review(*arguments.split()).err
    assert snapshot() == before


def test_a_frames_name_stays_text_in_the_page_and_its_command(clip, toolseg):
    name = "<i>a, b's $(x)"
    (clip / "images/frame0.png").rename(clip / f"images/{name}.png")
    Store(clip).put(name, box(), Origin.PERSON)
    toolseg("label", "review", clip)
    page = Path("clip_review.html").read_text()
    assert "<i>" not in page
    command = unescape(" ".join(re.findall(r'(?:data-start|value)="([^"]*)"', page)))
    assert "Rejected 1 frame" in toolseg(*shlex.split(command)[1:]).out


@pytest.mark.parametrize(
    "out", ["clip/images/frame0.png", "clip/ground_truth/frame0.png", "clip_labels/frame1.png"]
)
def test_a_sheet_replaces_no_picture_and_no_label(review, out):
    before = snapshot()
    assert review("--out", out, "--overwrite").code == 1
    assert snapshot() == before


def test_a_range_follows_names_in_decimal_seconds(clip, toolseg):
    for number, name in enumerate(["101.05", "101.1", "101.15", "101.2"]):
        (clip / f"images/frame{number}.png").rename(clip / f"images/{name}.png")
        Store(clip).put(name, box(), Origin.PERSON)
    toolseg("label", "review", clip, "--reject", "101.1..101.2")
    assert list(labels_of(clip)) == ["101.05"]


def test_frames_limits_the_sheet_and_the_verdicts(toolseg, clip):
    store = Store(clip)
    for name in ("frame1", "frame4"):
        store.put(name, box(), Origin.MODEL, "sam2", "odd")
    result = toolseg(
        "label", "review", clip, "--frames", "3:", "--reject-flagged", "--out", "s.png"
    )
    assert "Wrote 1 of 1 frame" in result.out
    assert [store.label(name).rejected for name in ("frame1", "frame4")] == [False, True]
