"""The `vlm` lifecycle node. It only wires the schedule to ROS."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial

from lifecycle_msgs.srv import GetState
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup, ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNodeMixin, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.core.errors import BackendError, InputError
from vlm_genai_ros.core.frames import Frame
from vlm_genai_ros.pipeline.clock import TICK, SteadyClock
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.camera import CameraLink
from vlm_genai_ros.ros.parameters import OverridesNode, Parameters
from vlm_genai_ros.ros.redaction import shown, shown_json
from vlm_genai_ros.ros.spin import Runnable
from vlm_genai_ros.ros.vlm.companions import Companions
from vlm_genai_ros.ros.vlm.diagnostics import Diagnostics
from vlm_genai_ros.ros.vlm.evidence import EvidenceTopic, serve_flag
from vlm_genai_ros.ros.vlm.outputs import Outputs
from vlm_genai_ros.ros.vlm.questions import QuestionServer
from vlm_genai_ros.ros.vlm.states import StatesTopic
from vlm_genai_ros.scout.scout import LocalScout, make_scout
from vlm_genai_ros.settings.configuration import spec_for
from vlm_genai_ros.settings.fields import Settings
from vlm_genai_ros.settings.specs import Cost
from vlm_genai_ros.things.background import in_time
from vlm_genai_ros.things.context import Context
from vlm_genai_ros.things.earlier import EarlierRound, read_round
from vlm_genai_ros.things.evidence import Evidence
from vlm_genai_ros.things.evidence_folder import EvidenceFolder

_SUCCESS = TransitionCallbackReturn.SUCCESS


class VlmNode(Runnable, LifecycleNodeMixin, OverridesNode):
    """Frames, parameters and timers run in the default group, and the models in their own."""

    def __init__(self) -> None:
        OverridesNode.__init__(self, 'vlm')
        backend_group = ReentrantCallbackGroup()
        lifecycle_group = MutuallyExclusiveCallbackGroup()
        self.slow_groups = (backend_group, lifecycle_group)
        LifecycleNodeMixin.__init__(self, callback_group=lifecycle_group)
        for service in self.services:
            # The state must be readable while a transition loads the model.
            if service.srv_type is GetState:
                service.callback_group = self.default_callback_group
                self.default_callback_group.add_entity(service)
        # Keeps a parameter change from slipping past a configure transition on another thread.
        self._changing = threading.Lock()
        self._params = Parameters(self, self._prepare, self._tick)
        settings = self._params.settings
        self._scout = make_scout(settings)
        self._evidence_topic = EvidenceTopic(self)
        self._evidence = Evidence(self._evidence_topic)
        self._evidence.to_json = shown_json
        folder = in_time('evidence_path', partial(self._evidence_folder, settings))
        self._evidence.configure(folder, settings.evidence_max_mb)
        # Kept so that the first model still loads if a bad change comes during autostart.
        self._started_with = settings if settings.autostart else None
        self._configured = False
        self._links: dict[str, CameraLink] = {}
        changed = self.create_guard_condition(lambda: self._states.publish())
        self._outputs = Outputs(self, self._evidence, changed.trigger)
        self._outputs.arrange(settings.active_cameras())

        self._host = ModelHost(make_backend)
        self._load = self.create_guard_condition(self._host.load, backend_group)
        work = self.create_guard_condition(lambda: self._schedule.work(), backend_group)
        scout_work = self.create_guard_condition(
            lambda: self._schedule.work_scout(), backend_group
        )
        self._schedule: Schedule = Schedule(
            settings,
            self._host,
            SteadyClock(),
            self._outputs.publish,
            scout=self._scout,
            context=Context(evidence=self._evidence),
            wake=work.trigger,
            wake_scout=scout_work.trigger,
        )
        if earlier := in_time('known_things', partial(read_round, settings)):
            earlier.check_frame(settings.map_frame)
            self._schedule.compare_with(earlier)
        self._states: StatesTopic = StatesTopic(self, self._schedule)
        self._questions = QuestionServer(
            self, self._schedule, self._outputs.on_answer, backend_group
        )
        self._companions = Companions(self, self._schedule)
        serve_flag(self, self._schedule, self._evidence, backend_group)
        self._diagnostics = Diagnostics(self, self._schedule, self._host, self._companions)
        # Timeouts and diagnostics must go on while sim time is paused.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._ticks = 0
        self._wanted: dict[str, bool] = {}
        self.create_timer(TICK, self._tick, clock=steady)
        self._arrange()
        if settings.autostart:
            self._schedule.starting = True
            self.create_guard_condition(self._start, lifecycle_group).trigger()

    def set_parameters_atomically(
        self, parameter_list: Sequence[Parameter]
    ) -> SetParametersResult:
        """Take changes from the parameter services."""
        with self._changing:
            return self._params.set(parameter_list)

    def set_parameters(self, parameter_list: Sequence[Parameter]) -> list[SetParametersResult]:
        """Take changes one by one."""
        return [self.set_parameters_atomically([parameter]) for parameter in parameter_list]

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Load the scout, if a check needs it, and the model."""
        original = self._started_with or self._params.settings
        self._started_with = None
        try:
            if scout := self._scout:
                scout.load()
        except (BackendError, InputError) as error:
            self.get_logger().error(shown(str(error)))
            return TransitionCallbackReturn.FAILURE
        with self._changing:
            self._configured = True
            self._host.want(self._params.settings)
        self._host.load_first(original)
        self._configured = self._host.backend is not None
        return _SUCCESS if self._configured else TransitionCallbackReturn.FAILURE

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start answering."""
        if self.exit_status is None:
            self._schedule.activate()
        return _SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Cancel all work, and turn the checks unknown."""
        self._schedule.deactivate('The node was deactivated.')
        return _SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Free the model."""
        self.close()
        return _SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Stop for good. The process stays, as a finalized node's does."""
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def stop(self) -> None:
        """See `Runnable`."""
        self.exit_status = self.exit_status or 0
        self._schedule.deactivate('The node is shutting down.')
        self._states.publish()
        self._evidence.wait(1.0)
        self._outputs.flush(self._states.publisher, self._evidence_topic.publisher)

    def close(self) -> None:
        """See `Runnable`."""
        self._configured = False
        self._host.unload()
        if scout := self._scout:
            scout.encoder.unload()

    def _start(self) -> None:
        if self.trigger_configure() == _SUCCESS:
            self.trigger_activate()
        elif self.exit_status is None:
            self.exit_status = 2

    def _prepare(self, settings: Settings, names: Collection[str]) -> Callable[[], None]:
        self._schedule.check_fits(settings)
        self._companions.check(settings, names)
        scout = make_scout(settings, self._scout, names)
        is_new = 'evidence_path' in names
        folder = self._evidence_folder(settings) if is_new else self._evidence.folder
        earlier = self._schedule.context.things.earlier
        earlier = read_round(settings) if 'known_things' in names else earlier
        if earlier and settings.map_frame:
            earlier.check_frame(settings.map_frame)
        return partial(self._apply, settings, names, scout, folder, earlier)

    def _apply(
        self,
        settings: Settings,
        names: Collection[str],
        scout: LocalScout | None,
        folder: EvidenceFolder | None,
        earlier: EarlierRound | None,
    ) -> None:
        self._scout = scout
        self._evidence.configure(folder, settings.evidence_max_mb)
        self._outputs.arrange(settings.active_cameras())
        self._schedule.configure(settings, self._scout)
        if 'known_things' in names:
            self._schedule.compare_with(earlier)
        if any(name.endswith('.taught') for name in names):
            self._schedule.reset_agreement()
        is_needed = self._params.settings.defers_model and not settings.defers_model
        if self._configured and (is_needed or any(spec_for(n).cost is Cost.RELOAD for n in names)):
            self._host.want(settings)
            self._load.trigger()
        self._arrange(settings)

    def _tick(self) -> None:
        self._schedule.tick()
        self._ticks += 1
        self._outputs.repeat_states(self._params.settings.check_period)
        if self._ticks % 5 == 3:
            self._states.publish()
        # Asking the ROS graph is the costly part, so it waits unless something has changed.
        if self._ticks % 5 == 0 or self._wanted != self._cameras_wanted():
            self._arrange()
        if self._ticks % 10 == 1:
            self._diagnostics.publish(self._params.settings, self._links)

    def _cameras_wanted(self) -> dict[str, bool]:
        return {name: self._schedule.wants_frames(name) for name in self._links}

    def _arrange(self, settings: Settings | None = None) -> None:
        """Bring the subscriptions, publishers and services in line with the settings."""
        settings = settings or self._params.settings
        cameras = settings.active_cameras()
        self._outputs.arrange(cameras)
        self._questions.arrange(cameras)
        for name in self._links.keys() - cameras.keys():
            self._links.pop(name).close()
        for name in cameras.keys() - self._links.keys():
            self._links[name] = CameraLink(self, partial(self._on_frame, name))
        self._wanted = self._cameras_wanted()
        for name, camera in cameras.items():
            self._links[name].follow(
                camera.topic,
                camera.image_transport,
                settings.image_reliability,
                self._wanted[name],
            )
        taught = self._scout.taught if self._scout else {}
        boxed = [name for name, file in taught.items() if file.thing_head]
        locating = {
            name: self._links[name].topic
            for name, camera in cameras.items()
            if any(key in boxed or check.is_detected for key, check in camera.checks.items())
        }
        self._companions.follow(settings, locating)

    def _on_frame(self, camera: str, frame: Frame) -> None:
        self._schedule.push(camera, frame)
        if self._params.settings.classification_per_frame:
            self._outputs.classify(camera, frame.stamp, frame.frame_id)

    def _evidence_folder(self, settings: Settings) -> EvidenceFolder | None:
        path = settings.evidence_path
        return EvidenceFolder(path, self.get_fully_qualified_name()) if path else None
