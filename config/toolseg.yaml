# Every parameter of segment_node, at its default. Copy this file, and pass the copy as config:=FILE.
/**:
  ros__parameters:
    # A model file, or accurate, which is slow. Empty means the starter model.
    model: ""
    # A file from toolseg calibrate, for the left eye. Empty means none.
    calibration: ""
    # auto, cpu, cuda or cuda:N. auto takes CUDA where present.
    device: auto
    # CPU threads for the network and OpenCV. (1 to 64)
    threads: 2
    # Where the right eye is. auto masks a side-by-side picture half by half. (auto, none, topics, side_by_side)
    stereo: auto
    # Seconds by which a picture is older than its stamp. (0 to 1)
    video_delay: 0.0
    # Of the camera subscription. auto matches the publisher. (auto, reliable, best_effort)
    reliability: auto
