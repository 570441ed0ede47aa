"""A ROS graph of its own, which cannot meet a robot's: for replay, the demo and the tests."""

import os
import random
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext

from toolseg_ros.errors import ToolsegError

DOMAINS = range(1, 102)
"""The domains whose ports lie below Linux's ephemeral range, less the default, 0."""

# Each of these can name a peer, a server, a network interface or another middleware.
_OUTWARD_SETTINGS = (
    "CYCLONEDDS_",
    "FASTDDS_",
    "FASTRTPS_",
    "RMW_",
    "ROS2_EASY_MODE",
    "ROS_DISCOVERY_SERVER",
    "ROS_LOCALHOST_ONLY",
    "ROS_SECURITY_",
    "ROS_STATIC_PEERS",
    "ROS_SUPER_CLIENT",
)

# Offsets among a domain's 250 UDP ports. DDS leaves the last of these unused.
_MULTICAST, _FIRST_PARTICIPANT, _RESERVATION = 0, 10, 9


def isolated_environment(domain: int, shell: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Copy `shell`, so that ROS uses `domain` and discovers nothing beyond this machine."""
    kept = {name: value for name, value in shell.items() if not name.startswith(_OUTWARD_SETTINGS)}
    if shell.get("ROS_DISTRO") == "humble":
        kept["ROS_LOCALHOST_ONLY"] = "1"
    return kept | {
        "ROS_DOMAIN_ID": str(domain),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "SKIP_DEFAULT_XML_FILE": "1",  # Fast DDS would read a profile from the working folder.
    }


@contextmanager
def private_domain() -> Iterator[int]:
    """Reserve a domain that is not the shell's, and that nothing on this machine is using."""
    shell_domain = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        if str(domain) != shell_domain and (reservation := _reserve(domain)):
            with reservation:
                yield domain
            return
    raise ToolsegError("every ROS domain from 1 to 101 is in use on this machine")


@contextmanager
def private_graph(chosen: int | None = None) -> Iterator[int]:
    """Move this process, and those it starts, to a private or `chosen` domain for a while."""
    shell = dict(os.environ)
    with private_domain() if chosen is None else nullcontext(chosen) as domain:
        _replace_environment(isolated_environment(domain))
        try:
            yield domain
        finally:
            _replace_environment(shell)


def _reserve(domain: int) -> socket.socket | None:
    """Hold the domain's spare port, unless one of its ports shows that it is taken."""
    with ExitStack() as probes:
        for offset in (_MULTICAST, _FIRST_PARTICIPANT, _RESERVATION):
            probe = probes.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            try:
                probe.bind(("127.0.0.1", 7400 + 250 * domain + offset))
            except OSError:
                return None
        return probe.dup()


def _replace_environment(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
