"""SAM 2 through transformers: as a tracker, and to outline what a person points at."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError

from toolseg_ros.arrays import Floats, Mask, Rgb
from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.inference import resolve_device
from toolseg_ros.labelling.propagate.tracker import Pass, Point
from toolseg_ros.stream import shrink

_MEAN, _SPREAD = 255 * np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
_MEMORIES = 3  # The seed and two recent frames. SAM's own seven are slower, for little gain.


class SamFeatures(NamedTuple):
    """One picture's feature pyramid, in half precision: 2 MB at 512 pixels."""

    levels: list[torch.Tensor]


class Sam:
    """Encodes a picture once, which is slow, and then answers any number of prompts on it."""

    def __init__(self, model: str, size: int, device: str) -> None:
        """Load a model from the hub or a folder, to see pictures `size` pixels square."""
        self._device = resolve_device(device)
        self._model = _load(model, size).to(self._device)
        self._model.num_maskmem = _MEMORIES
        self._size = size
        self._positions: list[torch.Tensor] = []

    @torch.inference_mode()
    def encode(self, rgb: Rgb) -> SamFeatures:
        pixels = torch.from_numpy((shrink(rgb, (self._size, self._size)) - _MEAN) / _SPREAD)
        found = self._model.get_image_features(pixels.permute(2, 0, 1)[None].to(self._device))
        self._positions = found.fpn_position_encoding  # The same for every picture.
        return SamFeatures([level.half() for level in found.fpn_hidden_states])

    def outline(self, features: SamFeatures, points: Sequence[Point]) -> Floats:
        session, table = self._session(), torch.tensor(points)[None, None]
        clicks = {"point_coords": table[..., :2] * self._size, "point_labels": table[..., 2].int()}
        session.add_point_inputs(0, 0, clicks)
        return self._step(session, 0, features)

    @torch.inference_mode()
    def regions(self, features: SamFeatures, prompt: Sequence[float]) -> tuple[Floats, Floats]:
        """Return the logits of three things that a point or a box may mean, and a score for each.

        `prompt` is (x, y) or (left, top, right, bottom), as shares of the picture's size. Unlike
        `outline`, this makes no memory to track from, and so takes a fraction of the time.
        """
        model, place = self._model, torch.tensor([[prompt]], device=self._device) * self._size
        levels = [level.float() for level in features.levels]
        levels[-1] = levels[-1] + model.no_memory_embedding
        maps = [
            level.permute(1, 2, 0).view(1, -1, *size)
            for level, size in zip(levels, model.backbone_feature_sizes, strict=True)
        ]
        on = torch.ones((1, 1, 1), dtype=torch.int, device=self._device)
        given = (place[None], on, None) if len(prompt) == 2 else (None, None, place)
        sparse, dense = model.prompt_encoder(*given, None)
        logits, scores, *_ = model.mask_decoder(
            image_embeddings=maps[-1],
            image_positional_embeddings=model.get_image_wide_positional_embeddings(),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=True,
            high_resolution_features=maps[:-1],
        )
        return logits[0, 0].cpu().numpy(), scores[0, 0].cpu().numpy()

    def follow(self, features: SamFeatures, mask: Mask) -> Pass[SamFeatures]:
        session, steps = self._session(), count(1)
        marked = shrink(mask, (self._size, self._size)) > 127
        session.add_mask_inputs(0, 0, torch.from_numpy(marked)[None, None])
        self._step(session, 0, features)
        return lambda later: self._step(session, next(steps), later)

    def _session(self) -> Any:  # noqa: ANN401
        from transformers import Sam2VideoInferenceSession

        session = Sam2VideoInferenceSession(
            inference_device=self._device, inference_state_device=self._device, dtype=torch.float32
        )
        session.obj_id_to_idx(0)
        session.obj_with_new_inputs = [0]
        return session

    def _step(self, session: Any, step: int, features: SamFeatures) -> Floats:  # noqa: ANN401
        levels = [level.float() for level in features.levels]
        session.cache.cache_vision_features(
            step, {"vision_feats": levels, "vision_pos_embeds": self._positions}
        )
        # A frame selects streaming. Its pixels are never read, since its features are cached.
        logits = self._model(session, frame_idx=step, frame=torch.empty(0)).pred_masks
        # A session would keep every step for ever, though the model looks back only so far.
        stale = step - self._model.config.max_object_pointers_in_encoder
        session.output_dict_per_obj[0]["non_cond_frame_outputs"].pop(stale, None)
        session.frames_tracked_per_obj[0].pop(stale, None)
        session.processed_frames.pop(stale, None)
        return np.asarray(logits[0, 0].cpu().numpy())


def _load(name: str, size: int) -> Any:  # noqa: ANN401
    try:
        from transformers import Sam2VideoConfig, Sam2VideoModel
        from transformers.utils import logging
    except ImportError:
        raise ToolsegError(
            "SAM 2 needs transformers 5: install toolseg with its `sam` extra"
        ) from None
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        settings, _ = Sam2VideoConfig.get_config_dict(name)
        if settings.get("model_type") != Sam2VideoConfig.model_type:
            raise ToolsegError(f"{name} is not a SAM 2 video model in transformers' format")
        settings["image_size"] = settings["prompt_encoder_config"]["image_size"] = size
        settings["memory_attention_rope_feat_sizes"] = [size // 16] * 2
        settings["vision_config"]["backbone_feature_sizes"] = [[size // n] * 2 for n in (4, 8, 16)]
        config = Sam2VideoConfig.from_dict(settings)
        return Sam2VideoModel.from_pretrained(
            name, config=config, dtype=torch.float32, use_safetensors=True
        )
    except (OSError, ValueError, SafetensorError) as fault:
        raise ToolsegError(
            f"cannot load {name} ({one_line(fault)}): without a network, "
            "copy the model's folder here and give its path instead"
        ) from None
