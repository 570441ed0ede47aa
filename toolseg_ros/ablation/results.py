"""The file that one row and seed leaves behind."""

from pathlib import Path
from statistics import mean
from typing import Literal

from pydantic import JsonValue, ValidationError

from toolseg_ros.ablation.plan import Scoring
from toolseg_ros.errors import ToolsegError
from toolseg_ros.evaluation import CLEAN, Summary
from toolseg_ros.outputs import staged
from toolseg_ros.validation import Settings, describe

CONDITIONS = (CLEAN, "occlusion")

Scores = dict[str, list[Summary]]
"""For each condition, a summary of each scored recording."""


class Result(Settings):
    """Scores, and all that they depend on."""

    format: Literal["toolseg-ablation"] = "toolseg-ablation"
    version: Literal[1] = 1
    row: str
    seed: int
    scores: dict[Scoring, Scores]
    imagenet: bool | None
    """Whether the encoder started from ImageNet weights. None if it is not of such a kind."""
    cpc_accuracy: dict[str, float]
    """Of each encoder's pre-training, on recordings held out of it, in percent."""
    trained_on: str
    settings: dict[str, JsonValue]

    @classmethod
    def read(cls, path: Path, settings: dict[str, JsonValue]) -> "Result":
        """Read a result, and refuse it unless it came from these settings."""
        remedy = "choose another --out, or delete the file to run it again"
        try:
            result = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise ToolsegError(
                f"{path} is damaged, or of another version ({describe(error)}): {remedy}"
            ) from error
        stored = result.settings
        if differing := [key for key in settings | stored if settings.get(key) != stored.get(key)]:
            raise ToolsegError(f"{path} differs from this run in {', '.join(differing)}: {remedy}")
        return result

    def write(self, path: Path) -> None:
        with staged(path) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    def figure(self, scoring: Scoring, measure: str) -> float:
        """Average the recordings' median IoU under a condition, or else their `iqr` or `change`."""
        if measure == "change":
            return self.figure(scoring, "occlusion") - self.figure(scoring, CLEAN)
        if measure == "iqr":
            values = [each.iqr for each in self.scores[scoring][CLEAN]]
        else:
            values = [each.median_iou for each in self.scores[scoring][measure]]
        return mean(value for value in values if value is not None)
