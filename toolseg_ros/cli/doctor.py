"""`toolseg doctor`."""

from typing import Annotated

from typer import Option

from toolseg_ros.cli.options import ImageTopic


def doctor(
    seconds: Annotated[
        float, Option(min=0, help="How long to listen. Move the arms to measure the video delay.")
    ] = 10,
    image: ImageTopic = None,
) -> None:
    """Check the installation and the live rig. Print the commands to run and record it."""
    from toolseg_ros.cli.findings import print_findings, print_streams
    from toolseg_ros.node.doctor.installation import check_installation, why_no_ros
    from toolseg_ros.node.doctor.rig import Rig

    print_findings(check_installation())
    if reason := why_no_ros():
        print_findings({"ROS": [reason], **Rig().commands()})
        return

    from toolseg_ros.node.doctor.listener import describe_ros, listen

    print_findings({"ROS": [f"{describe_ros()}; listening for up to {seconds:g} s"]})
    rig = listen(seconds, image)
    print_findings(rig.findings())
    print_streams(rig.survey.streams)
    print()
    print_findings(rig.commands())
