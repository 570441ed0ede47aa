import pytest

from toolseg_ros.errors import ToolsegError
from toolseg_ros.labelling.propagate.clicks import by_instrument, read_clicks


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "clicks.csv"
    path.write_bytes(text.encode(encoding))
    return [click[:4] for group in read_clicks([], path).values() for click in group]


@pytest.mark.parametrize(
    "text",
    [
        "12,310.5,240,left\n12,20,30,background",
        "\ufeffframe,x,y,what\r\n012,310.5,240,Left\r\n\r\n,,,\r\n'012,20,30,Tissue\r\n",
        "My clicks\nFrame;X (px);Y (px);Instrument\n12;310,5;240;left\n12;20;30;bg\n",
        "x\ty\tnote\tframe\tlabel\n310.5\t240\tjaw\t12.png\tleft\n20\t30\t\t12.png\t0",
        "# two clicks\r12 310.5 240 left  # shaft\r12: (20, 30) -",
        "12.0,310.5,240.0,left\n12.0,20.0,30.0,0.0",
        "12 310.5,240 left\n12 20, 30, background",
        '"12", "310.5", "240", "left"\n"12", "20", "30", "no"',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == [("12", 310.5, 240, "left"), ("12", 20, 30, None)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "holds no clicks"),
        ("12,310", "line 1 is not one click"),
        ("1,2,3\n12,310,5,240,5", "line 2 is not one click"),
        ("12,310,5,240", "line 1 is not one click"),
        ("12,0.4,0.6", "'0.4' is not a position in pixels"),
        ("12;1.205;6", "'1.205' is not a position"),
        ("12,nan,6", "'nan' is not a position"),
        ("12,5,6,background", "no click on an instrument"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, text, complaint):
    with pytest.raises(ToolsegError, match=complaint):
        read(tmp_path, text)


def test_a_spreadsheets_unicode_text_is_read(tmp_path):
    assert read(tmp_path, "12\t310\t240", "utf-16") == [("12", 310, 240, "")]


def test_named_clicks_join_and_background_goes_with_every_instrument():
    clicks = read_clicks(["0,1,1,a", "0,2,2", "0,3,3,A", "0,4,4", "0,5,5,background"], None)
    groups = [[click.x for click in group] for group in by_instrument(clicks["0"])]
    assert groups == [[1, 3, 5], [2, 5], [4, 5]]
