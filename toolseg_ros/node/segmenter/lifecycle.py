"""rclpy's lifecycle node, made fit for daily use."""

from lifecycle_msgs.srv import ChangeState
from rclpy.context import Context
from rclpy.exceptions import InvalidParameterTypeException
from rclpy.lifecycle import LifecycleNode

from toolseg_ros.errors import ToolsegError


class ManagedNode(LifecycleNode):  # type: ignore[misc]
    """Knows its own state, and refuses an impossible transition where rclpy's would crash."""

    def __init__(self, name: str, context: Context) -> None:
        try:
            super().__init__(name, context=context)
        except InvalidParameterTypeException as error:  # use_sim_time, which rclpy declares.
            raise ToolsegError(str(error)) from error
        service = next(each for each in self.services if each.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._try_change_state

    @property
    def state(self) -> str:
        """unconfigured, inactive, active or finalized."""
        return str(self._state_machine.current_state[1])

    def destroy_node(self) -> None:
        """Let go of all that keeps DDS up, or its segments stay in /dev/shm until a reboot."""
        super().destroy_node()
        self._state_machine.destroy_when_not_in_use()

    def _try_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        try:
            return self._change_state(request, response)
        except RuntimeError:
            self.get_logger().warning(f"there is no transition {request.transition.id} from here")
            response.success = False
            return response
