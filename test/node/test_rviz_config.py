"""What RViz's source needs of config/toolseg.rviz."""

import struct
from pathlib import Path

import yaml

CONFIG = yaml.safe_load((Path(__file__).parents[2] / "config" / "toolseg.rviz").read_text())
MANAGER, WINDOW = CONFIG["Visualization Manager"], CONFIG["Window Geometry"]


def test_there_is_a_tool_to_take_key_presses_and_none_that_publishes():
    assert MANAGER["Tools"] == [{"Class": "rviz_default_plugins/MoveCamera"}]


def test_no_dock_is_left_to_an_uninitialised_value():
    assert (WINDOW["Hide Left Dock"], WINDOW["Hide Right Dock"]) == (False, False)


def test_the_overlay_fills_most_of_the_window_and_every_display_has_a_place():
    state = bytes.fromhex(WINDOW["QMainWindow State"])
    side, width, height = struct.unpack_from(">iii", state, 13)  # Of Qt's first dock area.
    assert side == 0 and width * height > 0.6 * WINDOW["Width"] * WINDOW["Height"]
    places = {d["Name"]: state.index(d["Name"].encode("utf-16-be")) for d in MANAGER["Displays"]}
    assert min(places, key=places.get) == "Overlay"
