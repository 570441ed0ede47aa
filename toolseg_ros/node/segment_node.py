"""The lifecycle node `toolseg`."""

import time
from collections.abc import Callable
from typing import Any

import cv2
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from toolseg_ros.errors import ToolsegError
from toolseg_ros.node.cameras import Cameras
from toolseg_ros.node.health import Health
from toolseg_ros.node.managed_node import ManagedNode
from toolseg_ros.node.model_loader import FILES, ModelLoader
from toolseg_ros.node.parameters import declare_settings, on_settings_request
from toolseg_ros.node.pipeline import Pipeline
from toolseg_ros.node.reporter import Reporter
from toolseg_ros.wording import one_line

_TICK = 0.2  # Seconds between looks at the graph, the loader and the node's own health.


class SegmentNode(ManagedNode):
    """Activates itself once its model is compiled. The model outlives every transition."""

    def __init__(self, context: Context) -> None:
        super().__init__("toolseg", context)
        self._loader = ModelLoader()
        try:
            self._settings = declare_settings(self)
            cv2.setNumThreads(self._settings.threads)
            self._loader.start(self._settings)
        except ToolsegError:
            self.destroy_node()
            raise
        self._cameras = Cameras(self, self._settings.stereo)
        self._reporter = Reporter(self)
        self._pipeline: Pipeline | None = None
        self._restoring_model = False
        on_settings_request(self, self._change_settings)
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

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._loader.model is None:
            self.get_logger().warning(f"cannot configure yet: {self._loader.activity}")
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._loader.model is not None
        try:
            self._pipeline = Pipeline(self, self._cameras.outputs, self._loader.model)
            self._follow_graph()
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(f"cannot activate: {one_line(error)}")
            self._stop_masking()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop_masking()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_deactivate

    def _stop_masking(self) -> None:
        if self._pipeline:
            self._pipeline.close()
            self._pipeline = None

    def _tick(self) -> None:
        self._adopt_loaded_model()
        self._follow_graph()
        self._reporter.report([self._health(index) for index in range(len(self._cameras.names))])

    def _follow_graph(self) -> None:
        self._cameras.scan()
        if self._pipeline:
            self._pipeline.follow(self._cameras.topics, self._cameras.graph, self._settings)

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
        if first and self.state == "unconfigured":
            self.trigger_configure()
            self.trigger_activate()
        elif self._pipeline:
            for feed in self._pipeline.feeds:
                feed.use(model)

    def _health(self, index: int) -> Health:
        loader, topic = self._loader, self._cameras.topics[index]
        health = Health(self._cameras.names[index], topic)
        health.values = {"state": self.state, "camera": topic}
        if loader.model:
            health.values |= {"model": loader.name, "device": loader.model.device}
        if loader.settings.calibration and not index:
            health.values["calibration"] = loader.settings.calibration
        if self._pipeline:
            feed, image_input = self._pipeline.feeds[index], self._pipeline.inputs[index]
            offer = self._cameras.graph.offers.get(topic)
            health.examine(feed, image_input, offer, time.monotonic_ns())
            health.notes += filter(None, [loader.activity])
        elif loader.model:
            health.silence = f"the node is {self.state}, and does not listen to {topic}"
        else:
            health.silence = f"{loader.activity}, before listening to {topic}"
        if health.silence:
            health.silence += f"; {self._cameras.describe()}"
        if loader.failure:
            health.warnings.append(f"{loader.failure}; keeping {loader.name}")
        if self.get_parameter("use_sim_time").value and not self.get_clock().now().nanoseconds:
            health.warnings.append("use_sim_time is on, but no /clock has come: masks need none")
        return health
