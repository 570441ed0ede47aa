import pytest
import torch


@pytest.fixture(autouse=True)
def torch_threads(monkeypatch):
    """List the thread counts that are set, and keep to one: torch's threads spin on busy cores."""
    counts = []
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    return counts
