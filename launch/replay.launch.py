"""Play a recording into the node and score its masks, on a ROS domain that no robot uses."""

from contextlib import ExitStack
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit, OnShutdown
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.dds_profile import profile_environment
from toolseg_ros.node.isolation import private_graph

# The default and the description of each. segment.launch.py reads the last eight too.
ARGUMENTS = {
    "bag": (None, "A ROS 2 or ROS 1 bag, a video, a dvrk_data session or a folder of images."),
    "rate": ("1.0", "The speed, where 1 is as recorded."),
    "frames": ("", "FIRST:STOP, to play only those frames, counted from 0. Default: all."),
    "labels": ("", "A mask topic, or a folder of masks. Default: found by name."),
    "class": ("", "The classes that are instruments, with commas, where masks hold several."),
    "domain": ("", "The ROS domain to play on. Default: one that is not in use."),
    "image": ("", "The camera. Default: the only one, or the left eye."),
    "image_right": ("", "The right eye's camera. Implies stereo:=topics."),
    "stereo": ("", "topics or side_by_side to mask and score both eyes."),
    "model": ("", "A model file. Default: the starter model."),
    "calibration": ("", "A file from toolseg calibrate. Default: none."),
    "device": ("", "auto, cpu, cuda or cuda:N."),
    "config": ("", "A parameter file for the node."),
    "rviz": ("false", "true to open RViz."),
}


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. The nodes are made once their values are known."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_replay)])


def _replay(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    share = Path(get_package_share_directory("toolseg"))
    graph = ExitStack()
    domain = graph.enter_context(private_graph(_chosen_domain(given["domain"])))
    context.environment.update(profile_environment())

    if given["image_right"]:
        given["stereo"] = given["stereo"] or "topics"
    names = ("rate", "frames", "image", "image_right", "stereo", "labels", "calibration")
    options = [f"--{name.replace('_', '-')}={given[name]}" for name in names if given[name]]
    options += [f"--class={name}" for name in given["class"].split(",") if name]
    player = Node(
        package="toolseg",
        executable="replay_player",
        arguments=[given["bag"], "--wait-for-scorer", *options],
        output="screen",
    )
    both_eyes = given["stereo"] in ("topics", "side_by_side")
    eyes = {"": ["left eye:"], "/right": ["right eye:"]} if both_eyes else {"": []}
    scorers = [
        Node(
            package="toolseg",
            executable="replay_scorer",
            namespace=eye,
            arguments=title,
            remappings=[("mask", f"/toolseg{eye}/mask"), ("label", f"/replay{eye}/ground_truth")],
            output="screen",
        )
        for eye, title in eyes.items()
    ]
    # A session's camera is a file, not a topic: the node finds the topic that plays it.
    files = {name: "" for name in ("image", "image_right") if "/" not in given[name]}

    def on_exit(event: ProcessExited, context: LaunchContext) -> Action | None:
        if event.returncode and not context.is_shutdown:  # Only an exception fails a launch.
            raise ToolsegError(f"{event.process_name} failed")
        return None if event.action is player or context.is_shutdown else Shutdown()

    segmenter = PythonLaunchDescriptionSource(str(share / "launch" / "segment.launch.py"))
    return [
        LogInfo(msg=f"replaying on this machine only, with ROS_DOMAIN_ID={domain}"),
        RegisterEventHandler(OnProcessExit(on_exit=on_exit)),
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: graph.close())),
        IncludeLaunchDescription(segmenter, launch_arguments=files.items()),
        *scorers,
        player,
    ]


def _chosen_domain(text: str) -> int | None:
    if text and not (text.isdecimal() and int(text) <= 232):
        raise ToolsegError(f"domain cannot be {text!r}: choose a whole number from 0 to 232")
    return int(text) if text else None
