"""Start the segmenting node, and RViz if asked."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.dds_profile import profile_environment

# An argument that is left empty leaves the choice to the config file, and then to the node.
ARGUMENTS = {
    "image": "The camera topic, raw or compressed. Default: the only camera, or the left eye.",
    "image_right": "The right eye's topic. Implies stereo:=topics.",
    "stereo": "auto, none, topics or side_by_side.",
    "model": "A model file. Default: the starter model.",
    "calibration": "A file from toolseg calibrate, for the left eye. Default: none.",
    "device": "auto, cpu, cuda or cuda:N.",
    "video_delay": "Seconds by which a picture is older than its stamp.",
    "config": "A parameter file, such as a copy of config/toolseg.yaml.",
    "use_sim_time": "true to take the time from /clock.",
}


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments. The nodes are made once their values are known."""
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in ARGUMENTS.items()
            ),
            DeclareLaunchArgument("rviz", default_value="false", description="true to open RViz."),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context: LaunchContext) -> list[Action]:
    given = {name: value for name in ARGUMENTS if (value := context.launch_configurations[name])}
    shipped = Path(get_package_share_directory("toolseg"), "config")
    environment = profile_environment()
    segmenter = Node(
        package="toolseg",
        executable="segment_node",
        # With its full name known, launch files the arguments under it, and they outrank `/**`.
        name="toolseg",
        namespace="",
        parameters=[*_config_files(given), _overrides(given)],
        remappings=[(name, given[name]) for name in ("image", "image_right") if name in given],
        additional_env=environment,
        output="screen",
        on_exit=_fail_with_the_node,
    )
    viewer = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["--display-config", str(shipped / "toolseg.rviz")],
        additional_env=environment,
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [segmenter, viewer]


def _fail_with_the_node(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:  # launch would exit 0, or leave RViz blank.
        raise ToolsegError("segment_node failed")


def _config_files(given: dict[str, str]) -> list[Path]:
    if "config" not in given:
        return []
    path = Path(given["config"]).expanduser()
    if not path.is_file():  # launch would warn, and carry on with the defaults.
        raise ToolsegError(f"the config file {path} does not exist")
    return [path]


def _overrides(given: dict[str, str]) -> dict[str, ParameterValue]:
    texts = dict.fromkeys(("model", "calibration", "device", "stereo"), str)
    types = {**texts, "video_delay": float, "use_sim_time": bool}
    overrides = {"stereo": ParameterValue("topics")} if "image_right" in given else {}
    for name in types.keys() & given.keys():
        overrides[name] = ParameterValue(LaunchConfiguration(name), value_type=types[name])
    return overrides
