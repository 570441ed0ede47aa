from pathlib import Path

import numpy as np
import pytest
from support import bags
from support.bags import read_frames, save_image
from support.label_files import Store, box, load
from support.labelled_folders import stepped_masks
from support.videos import encode

from toolseg_ros import Segmenter
from toolseg_ros.labelling import select
from toolseg_ros.labelling.recording import LabelledRecording
from toolseg_ros.labelling.select import Glance, most_useful
from toolseg_ros.labels import Origin
from toolseg_ros.models import accurate
from toolseg_ros.recordings import open_recording
from toolseg_ros.stream import DEFAULT_LAYOUT


def glance(scene, doubt=0):
    picture = np.zeros((48, 64, 3), np.uint8) if scene is None else bags.picture(scene, (64, 48))
    return Glance.take(picture, box() - box() // 255 * np.uint8(doubt))


def test_each_scene_is_chosen_however_short_but_for_labelled_and_blank_ones():
    scenes = [None] * 10 + [0] * 40 + [1] * 4 + [2] * 6 + [3] * 10
    labelled = [place == 65 for place in range(len(scenes))]
    chosen = most_useful([glance(scene) for scene in scenes], labelled, 3)
    assert [scenes[place] for place in sorted(chosen)] == [0, 1, 2]


@pytest.mark.parametrize("doubtful", range(3))
def test_among_equals_the_doubtful_scene_comes_first(doubtful):
    glances = [glance(scene)._replace(doubt=scene == doubtful) for scene in [0, 0, 1, 1, 2, 2]]
    assert most_useful(glances, [False] * 6, 1)[0] // 2 == doubtful
    assert glance(0, doubt=100).doubt > 5 * glance(0).doubt


def test_a_scene_that_never_changes_is_sampled_throughout():
    chosen = most_useful([glance(0)] * 90, [False] * 90, 3)
    assert [place // 30 for place in sorted(chosen)] == [0, 1, 2]


@pytest.mark.slow
def test_drafts_are_the_models_masks_or_a_machines_labels(clip, toolseg, tiny_model):
    save_image(clip / "ground_truth/frame0.png", box())
    store = Store(clip)
    store.put("frame1", box(), Origin.PERSON)
    store.put("frame2", box(9), Origin.MODEL)
    result = toolseg("label", "select", clip, "--out", "to do", "--model", tiny_model)
    assert "Wrote 4 frames" in result.out and "toolseg label import clip 'to do'" in result.out
    pictures = [frame.rgb for frame in read_frames(clip)]
    drafts = [box(9), *stepped_masks(tiny_model, pictures)[3:]]
    for number, draft in enumerate(drafts, 2):
        np.testing.assert_array_equal(load(f"to do/masks/frame{number}.png"), draft)
        np.testing.assert_array_equal(load(f"to do/images/frame{number}.png"), pictures[number])
    toolseg("label", "import", clip, "to do", "--checked")
    result = toolseg("label", "select", clip, "--out", "more", "--model", tiny_model)
    assert "has a label already" in result.err and not Path("more").exists()


@pytest.mark.slow
def test_the_work_does_not_grow_with_the_recording(tmp_path, tiny_model, monkeypatch):
    bag = bags.write_folder(tmp_path / "run", bags.camera_records(200))
    segmenter, seen = Segmenter.load(tiny_model, "cpu"), []
    segment = segmenter.predict_frame
    monkeypatch.setattr(segmenter, "predict_frame", lambda f: seen.append(f.name) or segment(f))
    monkeypatch.setattr(select, "CANDIDATES", 10)
    assert len(list(select.select_frames(LabelledRecording(bag), segmenter, segmenter, 2))) == 2
    assert seen == [str(bags.stamp_of(number)) for number in range(0, 200, 20)]


@pytest.mark.slow
def test_drafts_are_by_the_accurate_model_unless_that_needs_a_network(clip, toolseg, monkeypatch):
    pictures = [frame.rgb for frame in read_frames(clip)]
    with monkeypatch.context() as patch:
        slow = Segmenter.load()
        patch.setattr(slow, "segment", lambda _: box(9))
        patch.setattr(Segmenter, "load", lambda model, _: {"accurate": slow}[model])
        assert toolseg("label", "select", clip, "-n", 1, "--out", "slow").code == 0
    np.testing.assert_array_equal(load(next(Path("slow/masks").iterdir())), box(9))

    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.delenv(accurate.FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr(accurate, "hf_hub_download", offline)
    result = toolseg("label", "select", clip, "--out", "quick")
    assert "The starter model makes the drafts" in result.err and "TOOLSEG_DINOV2" in result.err
    np.testing.assert_array_equal(load("quick/masks/frame3.png"), stepped_masks(None, pictures)[3])


def test_a_long_video_is_sampled_just_after_its_key_frames(tmp_path, monkeypatch):
    video = write_video(tmp_path / "run.mp4", "libx264", {"x264-params": "keyint=10:scenecut=0"})
    assert open_recording(video).quick_frames() is None
    monkeypatch.setattr("toolseg_ros.recordings.video.recording._QUICK_PIXELS", 7 * 64 * 48)
    recording = open_recording(video)
    wanted = select.sampler(recording, 4, {"15", "27"}, {"15"})
    assert [f.name for f in recording.frames(DEFAULT_LAYOUT, wanted)] == [
        "0",
        "10",
        "15",
        "20",
        "30",
    ]


def write_video(path, codec, options):
    scene = bags.picture(0, (16, 12)).repeat(4, 0).repeat(4, 1)
    return encode(path, [np.roll(scene, number, 1) for number in range(40)], codec, **options)


@pytest.mark.slow
def test_drafts_beside_a_video_do_not_hide_its_labels(tmp_path, toolseg, tiny_model):
    video = write_video(tmp_path / "run.mp4", "mpeg4", {})
    save_image(tmp_path / "ground_truth/3.png", box())
    toolseg("label", "select", video, "--out", tmp_path / "todo", "--model", tiny_model)
    assert (tmp_path / "todo").exists() and open_recording(video).label_count == 1


@pytest.mark.parametrize("kind", ["bag", "closed.mp4", "open.mkv", "mpeg4.mov", "a.avi"])
@pytest.mark.slow
def test_passing_over_frames_changes_none_of_the_others(tmp_path, kind, caplog):
    x264 = {
        "x264-params": f"keyint=8:bframes=3:b-adapt=0:scenecut=0:open-gop={int('open' in kind)}"
    }
    if kind == "bag":
        path = bags.write_folder(tmp_path / kind, bags.dvrk_records(40))
    elif kind in ("closed.mp4", "open.mkv"):
        path = write_video(tmp_path / kind, "libx264", x264)
    else:
        path = write_video(tmp_path / kind, "mpeg4", {"g": "8", "bf": "2"})
    whole = read_frames(path)
    for places in [[], [0, 1, 39], *(range(first, 40, 19) for first in range(19))]:
        wanted = {whole[place].name: whole[place] for place in places}
        frames = list(open_recording(path).frames(DEFAULT_LAYOUT, wanted.__contains__))
        assert [frame.name for frame in frames] == list(wanted)
        assert [frame.starts_window for frame in frames] == [p - 1 not in places for p in places]
        for frame in frames:
            for part in ("rgb", "joints", "label"):
                np.testing.assert_array_equal(
                    getattr(frame, part), getattr(wanted[frame.name], part)
                )
    assert not caplog.messages
