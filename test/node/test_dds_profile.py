from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from toolseg_ros.node import dds_profile
from toolseg_ros.node.dds_profile import PROFILE_NAME, profile_environment, reason_to_skip_profile


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(dds_profile.os, "environ", {})
    monkeypatch.setattr(dds_profile.shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 30))
    monkeypatch.chdir(tmp_path)


def test_the_profile_opens_no_socket_that_localhost_only_would_not_close():
    profile = ElementTree.parse(Path(__file__).parents[2] / "config" / PROFILE_NAME)
    assert [kind.text for kind in profile.iterfind(".//{*}type")] == ["SHM"]
    assert profile.findtext(".//{*}useBuiltinTransports") == "true"


@pytest.mark.parametrize("library", ["fastrtps", "fastdds"])
def test_it_is_used_on_a_plain_machine_by_the_name_that_its_fast_dds_knows(monkeypatch, library):
    Path("lib").mkdir()
    Path(f"lib/lib{library}.so.1").touch()
    monkeypatch.setattr(dds_profile.sys, "prefix", ".")
    assert reason_to_skip_profile() is None
    assert list(profile_environment()) == [f"{library.upper()}_DEFAULT_PROFILES_FILE"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FASTRTPS_DEFAULT_PROFILES_FILE", "mine.xml"),
        ("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4"),
        ("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp"),
    ],
)
def test_it_yields_to_the_users_own_settings(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert value in reason_to_skip_profile()


def test_it_yields_to_a_profile_in_the_working_folder():
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert "DEFAULT_FASTRTPS_PROFILES.xml" in reason_to_skip_profile()


def test_it_is_not_used_where_it_would_fill_shared_memory(monkeypatch):
    monkeypatch.setattr(dds_profile.shutil, "disk_usage", lambda _: SimpleNamespace(free=64 << 20))
    assert "--ipc=host" in reason_to_skip_profile()
