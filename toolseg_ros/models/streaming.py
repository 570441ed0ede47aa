"""A network on a stream: one frame and an explicit state, or many frames at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from toolseg_ros.models.network import Network


class StreamingStep(nn.Module):
    """Gives the logits that `Network.forward` gives for the window that ends at this frame."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, frame: Tensor, joints: Tensor, reset: Tensor, *state: Tensor
    ) -> tuple[Tensor, ...]:
        """Return (1, C, h, w) logits followed by the next state.

        `frame` is uint8 (1, H, W, 3) and `joints` is (1, J). Where the boolean `reset` is set,
        this frame stands in for the past and `state` is ignored.
        """
        pasts = iter(state)
        histories = []
        features = self.network.per_frame(frame, joints)
        for feature, span in zip(features, self.network.spans, strict=True):
            newest = feature[:, None]
            past = [torch.where(reset, newest, next(pasts))] if span > 1 else []
            histories.append(torch.cat([*past, newest], dim=1))
        logits = self.network.predict(histories)[:, -1]
        kept = zip(histories, self.network.spans, strict=True)
        return logits, *(history[:, 1:] for history, span in kept if span > 1)

    @torch.no_grad()
    def blank_inputs(self) -> tuple[Tensor, ...]:
        """Make arguments of the right shapes for `forward`, on the network's device."""
        spec, device = self.network.spec, next(self.parameters()).device
        width, height = spec.architecture.size
        frame = torch.zeros(1, height, width, 3, dtype=torch.uint8, device=device)
        joints = torch.zeros(1, len(spec.layout), device=device)
        features = zip(self.network.per_frame(frame, joints), self.network.spans, strict=True)
        state = [f.new_zeros(1, span - 1, *f.shape[1:]) for f, span in features if span > 1]
        return frame, joints, torch.ones(1, dtype=torch.bool, device=device), *state


class BatchedStream:
    """Gives the logits of `StreamingStep` for consecutive frames in one pass."""

    def __init__(self, network: Network) -> None:
        self._network, self._window = network, max(network.spans)
        self._past: list[Tensor] = []
        self._since_reset = 0

    @torch.no_grad()
    def advance(self, frames: Tensor, joints: Tensor, resets: Sequence[bool]) -> Tensor:
        """Turn uint8 (N, H, W, 3) and (N, J) into (N, C, h, w). Begin with a reset."""
        features = self._network.per_frame(frames, joints)
        if self._past:
            features = [torch.cat(pair) for pair in zip(self._past, features, strict=True)]
        self._past = [feature[-self._window :] for feature in features]
        windows = []
        for row, reset in enumerate(resets, len(features[0]) - len(resets)):
            self._since_reset = 0 if reset else self._since_reset + 1
            backs = reversed(range(self._window))
            windows.append([row - min(back, self._since_reset) for back in backs])
        rows = torch.tensor(windows, device=frames.device)
        spans = zip(features, self._network.spans, strict=True)
        histories = [feature[rows[:, -span:]] for feature, span in spans]
        return self._network.predict(histories)[:, -1]
