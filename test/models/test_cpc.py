"""The kinematic CPC, layer by layer against the paper's Figure 8."""

import torch

from toolseg_ros.models.cpc import ImageEncoder, KinematicEncoder, Predictor
from toolseg_ros.stream import DEFAULT_LAYOUT


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_encoder_has_the_figures_layers():
    features, rows = torch.zeros(2, 18, 10), []
    for layer in KinematicEncoder(DEFAULT_LAYOUT).layers:
        features = layer(features)
        rows.append((type(layer).__name__, list(features.shape[1:]), count(layer)))
    assert rows == [
        ("Conv1d", [8, 10], 152),
        ("LeakyReLU", [8, 10], 0),
        ("Flatten", [80], 0),
        ("Linear", [4], 324),
        ("BatchNorm1d", [4], 8),
        ("LeakyReLU", [4], 0),
        ("Linear", [80], 400),
    ]


def test_the_figures_total_counts_the_encoder_four_times_and_not_the_gru():
    predictor = Predictor()
    assert predictor.gru(torch.zeros(2, 3, 80))[0].shape == (2, 3, 256)
    assert [count(head) for head in predictor.heads] == [61_520] * 3
    assert 4 * count(KinematicEncoder(DEFAULT_LAYOUT)) + count(predictor.heads) == 188_096


def test_an_absent_arm_is_the_mean_with_its_flag_down():
    encoder = KinematicEncoder(DEFAULT_LAYOUT)
    encoder.mean.fill_(0.5)
    joints = torch.ones(1, 18)
    joints[0, 7:14] = torch.nan
    assert encoder.per_frame(joints)[0].tolist() == [0.5] * 7 + [0] * 7 + [0.5] * 4 + [1, 0, 1]


def test_an_arm_that_was_never_trained_on_is_absent():
    encoder = KinematicEncoder(DEFAULT_LAYOUT)
    encoder.scale[14:] = 0
    assert encoder.per_frame(torch.ones(1, 18))[0, 14:].tolist() == [0, 0, 0, 0, 1, 1, 0]


def test_the_image_encoder_takes_terms_of_ten_or_fifteen_and_sees_their_order():
    encoder = ImageEncoder().eval()
    for length in (10, 15):
        term = encoder.per_frame(torch.randn(length, 3, 96, 128))[None]
        assert encoder(term).shape == (1, 80)
        assert not torch.allclose(encoder(term), encoder(term.flip(1)))
