import pytest


@pytest.fixture(scope="session")
def bags(tmp_path_factory):
    """Two simulated bags, just long enough for the CPC."""
    from toolseg_ros.simulation import write_bag  # The CUDA test runs without rosbags.

    folder = tmp_path_factory.mktemp("bags")
    for seed in (1, 2):
        write_bag(folder / f"seed_{seed}", frames=80, seed=seed, size=(80, 64))
    return [folder / "seed_1", folder / "seed_2"]
