"""Put the hub's models in its cache, before scripts/test takes the network away."""

from huggingface_hub import hf_hub_download

from toolseg_ros.errors import one_line
from toolseg_ros.models.accurate import REPOSITORY, REVISION

for repository, revision in ((REPOSITORY, REVISION), ("facebook/sam2.1-hiera-tiny", None)):
    try:
        for file in ("config.json", "model.safetensors"):
            hf_hub_download(repository, file, revision=revision)
    except Exception as error:  # The hub's client lets its transport's own errors through.
        print(f"The tests of {repository} will skip: {one_line(error)}")
