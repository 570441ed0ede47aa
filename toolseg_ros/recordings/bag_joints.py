"""A bag's robot topics, for its own images or for a video recorded beside it."""

from collections.abc import Iterator
from functools import partial

from toolseg_ros.recordings.assembly import Assembly
from toolseg_ros.recordings.storage.bag_file import BagMessage
from toolseg_ros.recordings.storage.messages import DECODED_TYPES, deserialise
from toolseg_ros.recordings.storage.reader import BagReader
from toolseg_ros.recordings.survey import Survey
from toolseg_ros.stream import JointLayout, Message, joint_source, joint_topics


def topic_layout(bag: BagReader) -> JointLayout:
    """Lay out the joints that the bag has topics for."""
    sources = filter(None, map(joint_source, joint_topics(bag.types)))
    return JointLayout.in_usual_order(
        {
            channel
            for arm, is_jaw in sources
            for channel in JointLayout.of_arms(arm).channels
            if channel.endswith("/jaw") == is_jaw
        }
    )


def arrivals(
    bag: BagReader, camera: str | None, assembly: Assembly, survey: Survey | None
) -> Iterator[tuple[BagMessage, Message]]:
    """Yield the camera's and the arms' messages, decoded, and show `survey` all of the bag's."""
    wanted = {*joint_topics(bag.types), *([camera] if camera else [])}
    for message in bag.messages(bag.types if survey else wanted):
        msg = None
        if message.type in DECODED_TYPES:
            kind = "image" if message.topic == camera else "message"
            msg = assembly.attempt(kind, message.topic, partial(deserialise, message))
        if survey:
            survey.add_message(message.topic, message.type, message.arrival_ns, msg)
        if msg is not None and message.topic in wanted:
            yield message, msg
