"""A network as a function of one frame and an explicit state."""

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
        """Return (1, h, w) logits followed by the next state.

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
