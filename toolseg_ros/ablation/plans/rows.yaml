# The table's rows and the paper's claims. Each size adds `steps`, `simulation` and `families`.
rows:
  ternaus:
    label: TernausNet
    family: ternaus
    paper: {clean: 76.67, iqr: 13.63}
  ucl:
    label: "UCL-like: projected arms"
    projects_onto: unet
    needs_joints: true
    paper: {clean: 88.49, iqr: 11.22}
  unet:
    label: 3D U-Net
    changes:
      model: &no_cpc {image_cpc: false, kinematic_cpc: false}
    paper: {clean: 90.42, iqr: 7.49, occlusion: 88.78}
  unet-occlusion:
    label: 3D U-Net + occlusion training
    changes: {model: *no_cpc, augment: {occlusion: 0.5}}
    paper: {clean: 90.05, iqr: 7.95, occlusion: 89.74}
  image-cpc:
    label: 3D U-Net + image CPC
    changes: {model: {kinematic_cpc: false}}
    paper: {clean: 91.86, iqr: 9.86}
  both-cpc:
    label: 3D U-Net + both CPC
    needs_joints: true
    paper: {clean: 93.21, iqr: 8.25}
  both-average:
    label: Both CPC, mixed by averaging
    changes: {model: {fusion: average}}
    needs_joints: true
  both-occlusion:
    label: Both CPC + occlusion training
    changes: {augment: {occlusion: 0.5}}
    needs_joints: true
  noise:
    label: 3D U-Net + bottleneck noise
    changes: {model: *no_cpc, bottleneck_noise: 0.3}
  consistency:
    label: 3D U-Net + cross-consistency
    changes: {model: *no_cpc, consistency: 1}
  both-shuffled:
    label: Both CPC, shuffled joints
    shuffle_joints: true
    needs_joints: true
  live:
    label: live
    family: live
  live-flat:
    label: live, no temporal layers
    family: live
    changes: {model: {spans: [1, 1, 1, 1]}}

# Each says that `row` scores above `above`. Where `paper` is left out, the rows' figures give it.
claims:
  - {text: The 3D U-Net beats TernausNet, row: unet, above: ternaus}
  - {text: The 3D U-Net beats the UCL-like row, row: unet, above: ucl, scoring: causal}
  - {text: Image CPC helps, row: image-cpc, above: unet}
  - {text: Both CPC encoders help, row: both-cpc, above: unet}
  - {text: Kinematic CPC adds to image CPC, row: both-cpc, above: image-cpc}
  - {text: True joints beat shuffled ones, row: both-cpc, above: both-shuffled, paper: not tried}
  - {text: Both CPC encoders beat the UCL-like row, row: both-cpc, above: ucl, scoring: causal}
  - {text: Convolution mixes better than averaging, row: both-cpc, above: both-average, paper: it does}
  - {text: Occlusion training helps under occlusion, row: unet-occlusion, above: unet, measure: occlusion}
  - {text: Occlusion training lessens the drop, row: unet-occlusion, above: unet, measure: change}
  - {text: Both CPC encoders help under occlusion, row: both-cpc, above: unet, measure: occlusion, paper: argued}
  - {text: Bottleneck noise helps, row: noise, above: unet, paper: it does not}
  - {text: Occlusion training adds to both CPC, row: both-occlusion, above: both-cpc, measure: occlusion, paper: future work}
  - {text: Cross-consistency helps under occlusion, row: consistency, above: unet, measure: occlusion, paper: future work}
  - {text: Temporal layers help live, row: live, above: live-flat, scoring: causal, paper: not tried}
  - {text: Temporal layers help live under occlusion, row: live, above: live-flat, scoring: causal, measure: occlusion, paper: not tried}
