"""Labels: the store, their origins, and masks as files. Reading and writing are both here."""

from toolseg_ros.labels.annotation import LAYERS, Annotation, LabelError
from toolseg_ros.labels.fingerprints import Fingerprints, fingerprint, same_picture
from toolseg_ros.labels.listing import (
    IMAGE_SUFFIXES,
    entries,
    files_in,
    frame_key,
    has_suffix,
    images_by_frame,
    in_order,
)
from toolseg_ros.labels.lookup import LabelMessages, Labels, TopicLabels, check_picture
from toolseg_ros.labels.manifest import (
    EXPORT_MANIFEST,
    LABEL_FOLDERS,
    LOSSY_SUFFIXES,
    Manifest,
)
from toolseg_ros.labels.mask_folder import (
    LARGEST_IMAGE,
    MaskFolder,
    classes_in,
    inside,
    named_after,
    read_image,
    read_label,
)
from toolseg_ros.labels.masks import (
    IGNORE,
    INSTRUMENT,
    PARTS,
    ClassChoice,
    ClassError,
    ClassMap,
    decode_mask,
    id_of,
    meaning,
    part_of,
)
from toolseg_ros.labels.names import frame_of, spellings
from toolseg_ros.labels.origins import SEGMENT, Label, Origin, encode_mask, pixel_digest, read_mark
from toolseg_ros.labels.store import LabelStore, StorePlace

__all__ = [
    "EXPORT_MANIFEST",
    "IGNORE",
    "IMAGE_SUFFIXES",
    "INSTRUMENT",
    "LABEL_FOLDERS",
    "LARGEST_IMAGE",
    "LAYERS",
    "LOSSY_SUFFIXES",
    "PARTS",
    "SEGMENT",
    "Annotation",
    "ClassChoice",
    "ClassError",
    "ClassMap",
    "Fingerprints",
    "Label",
    "LabelError",
    "LabelMessages",
    "LabelStore",
    "Labels",
    "Manifest",
    "MaskFolder",
    "Origin",
    "StorePlace",
    "TopicLabels",
    "check_picture",
    "classes_in",
    "decode_mask",
    "encode_mask",
    "entries",
    "files_in",
    "fingerprint",
    "frame_key",
    "frame_of",
    "has_suffix",
    "id_of",
    "images_by_frame",
    "in_order",
    "inside",
    "meaning",
    "named_after",
    "part_of",
    "pixel_digest",
    "read_image",
    "read_label",
    "read_mark",
    "same_picture",
    "spellings",
]
