"""The locks that scripts/lock writes, against what setup.py asks for."""

import runpy
from unittest import mock

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.checkout import ROOT, locked


@pytest.fixture(scope="module")
def declared():
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path(ROOT / "setup.py")
    return {"": setup.call_args.kwargs["install_requires"]} | setup.call_args.kwargs[
        "extras_require"
    ]


@pytest.mark.parametrize("lock", ["development", "robot"])
@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12"])
def test_each_lock_has_a_version_that_setup_py_allows_of_every_library(declared, lock, python):
    versions = locked(lock, python_full_version=f"{python}.1", platform_machine="aarch64")
    for wanted in (Requirement(text) for texts in declared.values() for text in texts):
        version = versions.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{wanted}: run scripts/lock --keep"
    assert versions["numpy"].startswith("1." if lock == "robot" else "2.")


def test_the_requirements_name_no_host_and_no_path():
    for path in (ROOT / "requirements").iterdir():
        lines = (line.partition("#")[0] for line in path.read_text().splitlines())
        assert [line for line in lines if "/" in line or "index-url" in line] == []


def test_every_library_that_the_product_uses_has_a_floor_and_a_cap(declared):
    for text in (*declared[""], *declared["label"], *declared["sam"]):
        assert {each.operator for each in Requirement(text).specifier} == {">=", "<"}, text
