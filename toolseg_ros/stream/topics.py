"""What a topic's name says it carries. `topics` maps names to types, live or in a bag."""

import re
from collections.abc import Callable, Mapping

from toolseg_ros.errors import ToolsegError
from toolseg_ros.stream.layout import JointLayout

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
JOINT_STATE = "sensor_msgs/msg/JointState"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"

_LABEL = r"ground_?truth|gt|labels?|masks?|segmentation|annotations?"
_NOT_A_PICTURE = rf"{_LABEL}|depth|disparity|confidence|overlay|probability"
_IMAGE_PROC = re.compile(r"/image(_raw|_color|_mono|_rect|_rect_color)?$")
_EYE = re.compile(r"(?<![a-z])(left|right)(?![a-z])", re.IGNORECASE)
_JOINTS = re.compile(
    r"(?:^|/)(?<!SUJ/)(?<!/io/)(?<!/pid/)(?P<arm>PSM\d|ECM)/"
    r"(?:measured_js|state_joint_current|(?P<jaw>jaw/measured_js|state_jaw_current))$"
)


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
    pictures = [name for name in _image_topics(topics) if not _says(name, _NOT_A_PICTURE)]
    return _one_each(pictures, _camera)


def camera_info_topic(camera: str) -> str:
    """Name the topic that holds a camera's intrinsics, as image_transport does."""
    return _uncompressed(camera).rpartition("/")[0] + "/camera_info"


def label_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics that hold labels. The node's own masks are predictions, and are left out."""
    labels = [
        name
        for name in _image_topics(topics)
        if _says(name, _LABEL) and not _says(name, "overlay") and not _is_ours(name, topics)
    ]
    return _one_each(labels, _uncompressed)


def joint_topics(topics: Mapping[str, str]) -> list[str]:
    """List the topics with the measured joints of a PSM or the ECM."""
    return sorted(name for name in topics if topics[name] == JOINT_STATE and joint_source(name))


def joint_source(topic: str) -> tuple[str, bool] | None:
    """Return the arm that a topic measures and whether it is the jaw's, or None for any other."""
    match = _JOINTS.search(topic)
    return (match["arm"], bool(match["jaw"])) if match else None


def default_joint_topics(layout: JointLayout) -> list[str]:
    """List the dVRK 2 topics of the layout's arms, and of every PSM that could stand in."""
    arms = list(layout.arms)
    if any(arm != "ECM" for arm in arms):
        arms += [arm for arm in ("PSM1", "PSM2", "PSM3") if arm not in arms]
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


def _is_ours(topic: str, topics: Mapping[str, str]) -> bool:
    """Know the node's masks by its name or, if it was renamed, by the outputs beside them."""
    node, _, leaf = _uncompressed(topic).rpartition("/")
    beside = f"{node}/overlay" in topics or f"{node}/probability" in topics
    return leaf == "mask" and ("toolseg" in node or beside)


def _uncompressed(topic: str) -> str:
    return topic.removesuffix("/compressed")


def _camera(topic: str) -> str:
    return _IMAGE_PROC.sub("", _uncompressed(topic))


def _one_each(names: list[str], source: Callable[[str], str]) -> list[str]:
    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        plain = _uncompressed(name)
        return (not plain.endswith("_raw"), "_rect" in plain, "_mono" in plain, name != plain)

    return sorted({source(name): name for name in sorted(names, key=rank, reverse=True)}.values())
