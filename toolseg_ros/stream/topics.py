"""What a topic's name says it carries. `topics` maps names to types, live or in a bag."""

import re
from collections.abc import Callable, Collection, Mapping

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.layout import PSMS, JointLayout
from toolseg_ros.stream.messages import COMPRESSED_IMAGE, IMAGE, JOINT_STATE

_VIEWS = ("overlay", "probability", "arms", "parts", "instruments")
"""The last word of each image topic that the node publishes beside its `mask`."""

_TRUTH = r"ground_?truth|gt|labels?|annotations?"
_LABEL = rf"{_TRUTH}|masks?|segmentation"
_NOT_A_PICTURE = rf"{_LABEL}|depth|disparity|confidence|overlay|probability"
# dvrk_video remaps gscam's `camera/image_raw`, and before Kilted its compressed form stays behind.
_FORMS = re.compile(r"((?<=.)/camera)?/image(_raw|_color|_mono|_rect|_rect_color)?$")
_EYE = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)
_RIGHT = {"left": "right", "Left": "Right", "LEFT": "RIGHT"}
_JOINTS = re.compile(
    r"(?P<namespace>.*/)?(?P<arm>PSM\d|ECM)/"
    r"(measured_js|state_joint_current|(?P<jaw>jaw/measured_js|state_jaw_current))"
)
# Set-up joints, and the motors of the PID and IO components, come under the arm's name too.
_NOT_THE_ARM = re.compile(r"(^|/)(SUJ|PID|IO(/\w+)?)/$", re.IGNORECASE)


def choose_camera(topics: Mapping[str, str]) -> str:
    """Return the only camera, or the left eye of the only stereo rig."""
    cameras = camera_topics(topics)
    if len(cameras) == 1:
        return cameras[0]
    if not cameras:
        others = ", ".join(_image_topics(topics))
        hint = f"; these images are not cameras: {others}" if others else ""
        raise ToolsegError(f"there is no camera topic{hint}")
    eyes = [camera for camera in cameras if _EYE.search(camera)]
    left = [eye for eye in eyes if _EYE.findall(eye)[-1].lower() == "left"]
    if len(eyes) == 2 and len(left) == 1 and len({_EYE.sub("", _camera(eye)) for eye in eyes}) == 1:
        return left[0]
    raise ToolsegError(f"there are several cameras; choose one of {', '.join(cameras)}")


def camera_topics(topics: Mapping[str, str]) -> list[str]:
    """List one topic for each camera: raw in preference to compressed or rectified."""
    pictures = [
        name
        for name in _image_topics(topics)
        if not _says(name, _NOT_A_PICTURE) and _split(name)[1] not in _VIEWS
    ]
    return _one_each(pictures, _camera)


def right_eye(left_topic: str) -> str | None:
    """Name the other eye of a rig, or return None if `left_topic` names no left eye."""
    match = re.fullmatch(rf"(.*)({'|'.join(_RIGHT)})(.*)", left_topic)
    return match[1] + _RIGHT[match[2]] + match[3] if match else None


def camera_info_topic(camera: str, topics: Collection[str] = ()) -> str:
    """Name the topic with a camera's intrinsics: beside it or, on a dVRK, beside its raw form."""
    beside, remapped = (f"{place}/camera_info" for place in (_split(camera)[0], _camera(camera)))
    return remapped if remapped in topics and beside not in topics else beside


def label_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics that hold labels, and none that may hold a node's predictions."""
    return [name for name in mask_topics(topics) if not _may_be_predicted(name, topics)]


def mask_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics that hold masks, whoever made them."""
    masks = [
        name
        for name in _image_topics(topics)
        if _says(name, _LABEL) and not _says(name, "overlay") and _split(name)[1] not in _VIEWS
    ]
    return _one_each(masks, _uncompressed)


def joint_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics with the measured joints of a PSM or the ECM."""
    return sorted(name for name in topics if topics[name] == JOINT_STATE and joint_source(name))


def joint_source(topic: str) -> tuple[str, bool] | None:
    """Return the arm that a topic measures and whether it is the jaw's, or None for any other."""
    match = _JOINTS.fullmatch(topic)
    if not match or _NOT_THE_ARM.search(match["namespace"] or ""):
        return None
    return match["arm"], bool(match["jaw"])


def default_joint_topics(layout: JointLayout) -> list[str]:
    """List the dVRK 2 topics of the layout's arms, and of those that naming the arms needs."""
    arms = dict.fromkeys([*layout.arms, *PSMS, "ECM"])
    return [
        f"/{arm}/{part}measured_js"
        for arm in arms
        for part in ([""] if arm == "ECM" else ["", "jaw/"])
    ]


def _image_topics(topics: Mapping[str, str]) -> list[str]:
    return sorted(
        name
        for name, kind in topics.items()
        if kind in (IMAGE, COMPRESSED_IMAGE) and not name.endswith(("/compressedDepth", "/zstd"))
    )


def _says(topic: str, words: str) -> bool:
    """Look for a word in a name, but not inside the rig's, which may be `/gt_lab` or anything."""
    rig, _, rest = _uncompressed(topic).lower().strip("/").partition("/")
    return bool(re.fullmatch(words, rig) or re.search(rf"(\b|_)({words})(\b|_)", rest or rig))


def _may_be_predicted(topic: str, topics: Mapping[str, str]) -> bool:
    """Tell whether a mask topic could be the node's, under any name or namespace."""
    place, leaf = _split(topic)
    nodes = {node for node, view in map(_split, topics) if view in ("overlay", "probability")}
    if leaf == "mask" and (place in nodes or "toolseg" in place):
        return True
    if _says(topic, _TRUTH):
        return False
    if any(f"{node}/probability" in topics and f"{node}/mask" not in topics for node in nodes):
        return True  # A node ran with its mask remapped, perhaps to this.
    # A node publishes under its own name, and a camera's labels are with the camera.
    return leaf == "mask" and not any(
        f"{camera}/".startswith(f"{place}/") for camera in camera_topics(topics)
    )


def _uncompressed(topic: str) -> str:
    return topic.removesuffix("/compressed")


def _split(topic: str) -> tuple[str, str]:
    """Return an image topic's namespace and its last word."""
    return _uncompressed(topic).rpartition("/")[::2]


def _camera(topic: str) -> str:
    return _FORMS.sub("", _uncompressed(topic))


def _one_each(names: list[str], source: Callable[[str], str]) -> list[str]:
    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        plain = _uncompressed(name)
        return (not plain.endswith("_raw"), "_rect" in plain, "_mono" in plain, name != plain)

    return sorted({source(name): name for name in sorted(names, key=rank, reverse=True)}.values())
