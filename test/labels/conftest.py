from pathlib import Path

import pytest
from support.labelled_folders import write_folder


@pytest.fixture
def clip(tmp_path, monkeypatch):
    """`clip` in the working folder: frame0 to frame5, with no labels."""
    monkeypatch.chdir(tmp_path)
    write_folder(Path("clip"), 6, labels={})
    return Path("clip")
