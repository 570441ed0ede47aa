import json
import zipfile
from pathlib import Path

import pytest
from support.bags import save_image
from support.label_files import box, write_coco, write_cvat

from toolseg_ros.labelling.exchange import archives
from toolseg_ros.stream import encode_png

MASK = encode_png(box())


def write_zip(members, compression=zipfile.ZIP_DEFLATED, claimed=None):
    with zipfile.ZipFile("a.zip", "w", compression) as archive:
        for name, data in members:
            archive.writestr(name, data)
            if claimed:
                archive.infolist()[-1].file_size = claimed
    return "a.zip"


@pytest.fixture
def refusal(clip, toolseg):
    def run(source):
        result = toolseg("label", "import", clip, source)
        assert result.code == 1 and not Path("clip_labels").exists()
        return result.err

    return run


@pytest.mark.parametrize(
    ("names", "mib", "cause"),
    [
        (["a.json"], 500, "the limit is 64 MiB"),
        (["a.json", "b.txt"], 40, "the limit is 64 MiB"),
        (["frame0.png"], 300, "the limit is 256 MiB"),
        ([f"frame{n}.png" for n in range(6)], 200, "unpacks to over 1024 MiB"),
    ],
)
def test_an_archive_is_measured_before_it_is_unpacked(refusal, names, mib, cause):
    assert cause in refusal(write_zip([(name, b"x") for name in names], claimed=mib << 20))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_odd_archives(refusal, monkeypatch):
    assert "not a whole zip" in refusal(write_zip([("frame0.png", MASK)], claimed=9))
    assert "unusual compression" in refusal(write_zip([("frame0.png", MASK)], zipfile.ZIP_BZIP2))
    assert "two files named" in refusal(write_zip([("frame0.png", MASK)] * 2))
    assert "holds no labels" in refusal(write_zip([("../frame0.png", MASK)]))
    assert "a.zip/a.json is not a COCO" in refusal(write_zip([("a.json", "[" * 100_000)]))
    monkeypatch.setattr(archives, "_MOST_FILES", 1)
    assert "limit of 1 files" in refusal(write_zip([("frame0.png", MASK), ("frame1.png", MASK)]))


def test_shapes_and_classes_within_reason(refusal):
    zigzag, corner = ({"segmentation": [each]} for each in ([0, 0, 16000, 9] * 100, [0, 0, 9] * 2))
    for shapes, cause in ([zigzag], "pixels of outline"), ([corner] * 1001, "1000 shapes"):
        write_coco("a.json", {"frame0.png": shapes})
        assert cause in refusal("a.json")
    Path("a.json").write_text(json.dumps({"images": [0] * 100_000, "categories": []}))
    assert "images.0" in refusal("a.json")
    write_cvat("job", "".join(f"class {n}:\n" for n in range(300)), {})
    assert "limit of 255 classes" in refusal("job")


def test_manifests_within_reason(refusal):
    save_image(Path("todo/masks/frame0.png"), box())
    for mib, cause in (65, "the limit is 64 MiB"), (2, "the limit is 1 MiB"):
        with Path("todo/toolseg-export.jsonl").open("wb") as file:
            file.truncate(mib << 20)
        assert cause in refusal("todo/masks")
