"""The lifecycle node `toolseg`: an image comes in at `_on_image`, and goes to its `Pipeline`."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cv2
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import CompressedImage, Image

from toolseg_ros.errors import ToolsegError, one_line
from toolseg_ros.node.graph import Graph
from toolseg_ros.node.segmenter.cameras import Cameras
from toolseg_ros.node.segmenter.diagnostics import Diagnostics, Silence, Status
from toolseg_ros.node.segmenter.model_loader import FILES, ModelLoader
from toolseg_ros.node.segmenter.parameters import declare_settings, on_settings_request
from toolseg_ros.node.segmenter.pipeline import Pipeline, SharedIds
from toolseg_ros.node.segmenter.publishers import Publishers
from toolseg_ros.node.subscriptions import ImageSubscription, JointSubscriptions
from toolseg_ros.stream import default_joint_topics, joint_source, joint_topics

_TICK = 0.2  # Seconds between looks at the graph, the loader and the node's own health.


class SegmentNode(LifecycleNode):  # type: ignore[misc]
    """Activates itself once its model is compiled. The model outlives every transition."""

    def __init__(self, context: Context) -> None:
        try:
            super().__init__("toolseg", context=context)
        except InvalidParameterTypeException as error:  # use_sim_time, which rclpy declares.
            raise ToolsegError(str(error)) from error
        self._loader = ModelLoader()
        try:
            self._settings = declare_settings(self)
            cv2.setNumThreads(self._settings.threads)
            self._loader.start(self._settings)
        except ToolsegError:
            self.destroy_node()
            raise
        stereo = self._settings.stereo
        self._graph = Graph(self)
        self._cameras = Cameras(self.resolve_topic_name, two=stereo == "topics")
        prefixes = ["~", "~/right"] if stereo in ("topics", "side_by_side") else ["~"]
        self._eyes = [Publishers(self, prefix) for prefix in prefixes]
        self._diagnostics = Diagnostics(self)
        self._joints = JointSubscriptions(self)
        # Only while active: for each camera, its subscription and its pipeline.
        self._images: dict[str, ImageSubscription] = {}
        self._pipelines: dict[str, Pipeline] = {}
        self._inference: ThreadPoolExecutor | None = None
        self._restoring_model = False
        on_settings_request(self, self._change_settings)
        service = next(each for each in self.services if each.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._try_change_state
        # The node's own clock stands still under use_sim_time until /clock is published.
        self.create_timer(_TICK, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def run(self, until: Callable[[], bool]) -> None:
        """Spin until told to stop, then leave the graph. A first model that fails raises."""
        executor = SingleThreadedExecutor(context=self.context)
        executor.add_node(self)
        try:
            while not until():
                executor.spin_once()
        finally:
            self._stop_masking()
            executor.shutdown()
            self.destroy_node()

    def destroy_node(self) -> None:
        """Let go of all that keeps DDS up, or its segments stay in /dev/shm until a reboot."""
        super().destroy_node()
        self._state_machine.destroy_when_not_in_use()

    def _on_image(self, pipeline: Pipeline, image: Image | CompressedImage) -> None:
        arrival_ns = time.monotonic_ns()
        self._take_joints()
        pipeline.receive(image, arrival_ns)

    def _take_joints(self) -> None:
        for topic, message, arrival_ns in self._joints.take():
            for pipeline in self._pipelines.values():
                pipeline.stream.add_joints(topic, message, arrival_ns)

    @property
    def state(self) -> str:
        """unconfigured, inactive, active or finalized."""
        return str(self._state_machine.current_state[1])

    def _try_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        """Refuse an impossible transition, on which rclpy would crash."""
        try:
            return self._change_state(request, response)
        except RuntimeError:
            self.get_logger().warning(f"there is no transition {request.transition.id} from here")
            response.success = False
            return response

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._loader.model is None:
            self.get_logger().warning(f"cannot configure yet: {self._loader.activity}")
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._start_masking()
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(f"cannot activate: {one_line(error)}")
            self._stop_masking()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop_masking()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_deactivate

    def _start_masking(self) -> None:
        assert self._loader.model is not None
        self._inference = ThreadPoolExecutor(1, "inference")
        stereo, ids = self._settings.stereo, SharedIds()
        for index, name in enumerate(self._cameras.topics):
            eyes = [self._eyes[index]] if stereo == "topics" else self._eyes
            self._pipelines[name] = pipeline = Pipeline(
                self._loader.model, eyes, self._inference, ids, not index, stereo == "auto"
            )
            self._images[name] = ImageSubscription(self, partial(self._on_image, pipeline))
        self._follow_graph()

    def _stop_masking(self) -> None:
        """Unsubscribe and stop the thread. Nothing is published after this returns."""
        for subscription in self._images.values():
            subscription.close()
        self._images, self._pipelines = {}, {}
        self._joints.follow([])
        if self._inference:
            self._inference.shutdown(cancel_futures=True)
            self._inference = None

    def _tick(self) -> None:
        self._adopt_loaded_model()
        self._follow_graph()
        self._diagnostics.report([self._status(name) for name in self._cameras.topics])

    def _follow_graph(self) -> None:
        """Bring the cameras and the subscriptions in line with what is published now."""
        self._graph.scan()
        for name, topic in self._cameras.update(self._graph.types, time.monotonic()).items():
            self.get_logger().info(f"taking {topic} for {name}")
            if name in self._pipelines:
                self._pipelines[name].restart()
        if not self._pipelines:
            return
        self._joints.follow(self._joint_topics())
        self._take_joints()  # So that the arms' states are known with no camera, too.
        for name, subscription in self._images.items():
            topic = self._cameras.topics[name]
            self._pipelines[name].set_video_delay(self._settings.video_delay)
            subscription.follow(topic, self._graph.offers.get(topic), self._settings.reliability)

    def _joint_topics(self) -> list[str]:
        """List the usual topics and, unless they are remapped, their like in any namespace."""
        assert self._loader.model is not None
        usual = default_joint_topics(self._loader.model.layout)
        sources = {joint_source(t) for t in usual if self.resolve_topic_name(t) == t}
        return usual + [t for t in joint_topics(self._graph.types) if joint_source(t) in sources]

    def _change_settings(self, values: dict[str, Any]) -> None:
        settings = self._settings.updated(values)
        if values.keys() & FILES and not self._restoring_model:
            self._loader.start(settings)  # Even from the same path: the file may be new.
        self._settings = settings
        self._follow_graph()

    def _adopt_loaded_model(self) -> None:
        first = self._loader.model is None
        try:
            model = self._loader.finish()
        except ToolsegError:
            if first:
                raise
            self._restoring_model = True  # The parameters name the files that are in use.
            running = self._loader.settings
            self.set_parameters([Parameter(name, value=getattr(running, name)) for name in FILES])
            self._restoring_model = False
            return
        if model is None:
            return
        self.get_logger().info(f"running {self._loader.name} on {model.device}")
        if "jaws" not in model.spec.outputs:
            self.get_logger().info("this model finds no parts: ~/parts is silent, and tips unknown")
        for pipeline in self._pipelines.values():
            pipeline.restart(model)
        if first and self.state == "unconfigured":
            self.trigger_configure()
            self.trigger_activate()

    def _status(self, name: str) -> Status:
        loader, topic = self._loader, self._cameras.topics[name]
        status = Status(name, topic, values={"state": self.state, "camera": topic})
        if loader.model:
            status.values |= {"model": loader.name, "device": loader.model.device}
        if loader.settings.calibration and name == "image":
            status.values["calibration"] = loader.settings.calibration
        if name in self._pipelines:
            status.examine(self._images[name], self._pipelines[name], time.monotonic_ns())
            status.warnings += self._graph.duplicates([topic, *self._joints.topics])
            status.notes += filter(None, [loader.activity])
        elif loader.model:
            status.silence = Silence(f"the node is {self.state}, and does not listen to {topic}")
        else:
            status.silence = Silence(f"{loader.activity}, before listening to {topic}", True)
        if status.silence:
            status.silence.reason += f"; {self._cameras.describe(self._graph.image_topics)}"
        if loader.failure:
            status.warnings.append(f"{loader.failure}; keeping {loader.name}")
        if self.get_parameter("use_sim_time").value and not self.get_clock().now().nanoseconds:
            status.warnings.append("use_sim_time is on, but no /clock has come: masks need none")
        return status
