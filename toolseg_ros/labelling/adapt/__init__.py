"""A rig's own model from its recordings, with no labels or with a few."""

from toolseg_ros.labelling.adapt.page import Change
from toolseg_ros.labelling.adapt.run import Adaptation, AdaptRequest, adapt
from toolseg_ros.training.verdict import Outcome, Verdict

__all__ = ["AdaptRequest", "Adaptation", "Change", "Outcome", "Verdict", "adapt"]
