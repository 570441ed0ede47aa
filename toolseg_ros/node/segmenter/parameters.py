"""Settings as ROS parameters."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.segmenter.settings import Settings, allowed_values


def declare_settings(node: Node) -> Settings:
    """Check what the command line and parameter files gave, and declare every setting."""
    # rclpy ignores a misspelt parameter, and has no public way to list the ones it was given.
    given = node._parameter_overrides
    settings = Settings().updated(
        {name: parameter.value for name, parameter in given.items() if not node.has_parameter(name)}
    )
    for name, value in settings:
        node.declare_parameter(name, value, _descriptor(name), ignore_override=True)
    return settings


def on_settings_request(node: Node, accept: Callable[[dict[str, Any]], None]) -> None:
    """Pass each request to change settings to `accept`, which refuses by raising ToolsegError."""

    def answer(parameters: list[Parameter]) -> SetParametersResult:
        try:
            accept({p.name: p.value for p in parameters if p.name in Settings.model_fields})
        except ToolsegError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(answer)


def _descriptor(name: str) -> ParameterDescriptor:
    field = Settings.model_fields[name]
    schema = Settings.model_json_schema()["properties"][name]
    descriptor = ParameterDescriptor(description=field.description, read_only=bool(field.frozen))
    if field.annotation is int:
        descriptor.integer_range = [
            IntegerRange(from_value=schema["minimum"], to_value=schema["maximum"], step=1)
        ]
    elif field.annotation is float:
        descriptor.dynamic_typing = True  # Or ROS would refuse 0 in place of 0.0.
        descriptor.floating_point_range = [
            FloatingPointRange(
                from_value=float(schema["minimum"]), to_value=float(schema["maximum"])
            )
        ]
    else:
        descriptor.additional_constraints = allowed_values(name)
    return descriptor
