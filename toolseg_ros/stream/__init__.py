"""The one way from camera and joint messages to model input, live or recorded."""

from toolseg_ros.stream.aligner import Aligner, Alignment
from toolseg_ros.stream.arms import choose_stand_ins
from toolseg_ros.stream.bars import BLACK
from toolseg_ros.stream.borders import Box, Canvas, PictureFinder
from toolseg_ros.stream.frame import WINDOW, Eye, Frame, FrameStream, Part, Pending, Windows
from toolseg_ros.stream.image_files import encode_jpeg, encode_png
from toolseg_ros.stream.images import (
    MAX_SIDE,
    check_size,
    decode_file,
    decode_image,
    decode_mask,
    decode_mask_file,
    split_eyes,
)
from toolseg_ros.stream.joint_names import channel_values
from toolseg_ros.stream.layout import DEFAULT_LAYOUT, ECM_JOINTS, PSM_JOINTS, JointLayout
from toolseg_ros.stream.masks import at_size_of
from toolseg_ros.stream.messages import Message
from toolseg_ros.stream.overlay import COLOUR, draw_overlay, mark, tint
from toolseg_ros.stream.preprocess import (
    LOGIT_STEPS,
    needs_tripling,
    shrink,
    thumbnail,
    to_probability,
    write_levels,
    write_mask,
)
from toolseg_ros.stream.stamps import MILLISECOND, SECOND, stamp_ns
from toolseg_ros.stream.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    JOINT_STATE,
    camera_info_topic,
    camera_topics,
    choose_camera,
    default_joint_topics,
    joint_source,
    joint_topics,
    label_topics,
)

__all__ = [
    "BLACK",
    "CAMERA_INFO",
    "COLOUR",
    "COMPRESSED_IMAGE",
    "DEFAULT_LAYOUT",
    "ECM_JOINTS",
    "IMAGE",
    "JOINT_STATE",
    "LOGIT_STEPS",
    "MAX_SIDE",
    "MILLISECOND",
    "PSM_JOINTS",
    "SECOND",
    "WINDOW",
    "Aligner",
    "Alignment",
    "Box",
    "Canvas",
    "Eye",
    "Frame",
    "FrameStream",
    "JointLayout",
    "Message",
    "Part",
    "Pending",
    "PictureFinder",
    "Windows",
    "at_size_of",
    "camera_info_topic",
    "camera_topics",
    "channel_values",
    "check_size",
    "choose_camera",
    "choose_stand_ins",
    "decode_file",
    "decode_image",
    "decode_mask",
    "decode_mask_file",
    "default_joint_topics",
    "draw_overlay",
    "encode_jpeg",
    "encode_png",
    "joint_source",
    "joint_topics",
    "label_topics",
    "mark",
    "needs_tripling",
    "shrink",
    "split_eyes",
    "stamp_ns",
    "thumbnail",
    "tint",
    "to_probability",
    "write_levels",
    "write_mask",
]
