"""Labels: the store, their origins, and masks as files."""

from toolseg_ros.labels.annotation import Annotation, LabelError
from toolseg_ros.labels.fingerprints import Fingerprints, fingerprint, same_picture
from toolseg_ros.labels.listing import (
    IMAGE_SUFFIXES,
    entries,
    files_in,
    frame_key,
    has_suffix,
    images_by_frame,
)
from toolseg_ros.labels.lookup import Labels, TopicLabels, prevailing
from toolseg_ros.labels.manifest import Entry, Manifest
from toolseg_ros.labels.mask_folder import LABEL_FOLDERS, MaskFolder, inside, named_after
from toolseg_ros.labels.provenance import (
    SEGMENT,
    Label,
    Origin,
    encode_mask,
    pixel_digest,
    read_mark,
)
from toolseg_ros.labels.store_place import StorePlace, is_store

__all__ = [
    "IMAGE_SUFFIXES",
    "LABEL_FOLDERS",
    "SEGMENT",
    "Annotation",
    "Entry",
    "Fingerprints",
    "Label",
    "LabelError",
    "Labels",
    "Manifest",
    "MaskFolder",
    "Origin",
    "StorePlace",
    "TopicLabels",
    "encode_mask",
    "entries",
    "files_in",
    "fingerprint",
    "frame_key",
    "has_suffix",
    "images_by_frame",
    "inside",
    "is_store",
    "named_after",
    "pixel_digest",
    "prevailing",
    "read_mark",
    "same_picture",
]
