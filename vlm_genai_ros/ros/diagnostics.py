"""Publishes the health of the model and of each camera on /diagnostics."""

import logging
import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from vlm_genai_ros.intake.counts import Counts
from vlm_genai_ros.live.health import Level, Pulse, camera_health, model_health, scout_health
from vlm_genai_ros.live.loading import ModelHost
from vlm_genai_ros.live.schedule import Schedule
from vlm_genai_ros.ros.camera import CameraLink
from vlm_genai_ros.ros.messages import sendable
from vlm_genai_ros.settings.configuration import check_problems
from vlm_genai_ros.settings.endpoint import origin
from vlm_genai_ros.settings.fields import LOCAL, Camera, Settings

_log = logging.getLogger(__name__)


class Diagnostics:
    """Call `publish` once a second."""

    def __init__(self, node: Node, schedule: Schedule, host: ModelHost) -> None:
        self._node, self._schedule, self._host = node, schedule, host
        self._publisher = node.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self._pulses: dict[str, Pulse] = {}
        self._logged: dict[str, str] = {}

    def publish(self, settings: Settings, links: Mapping[str, CameraLink]) -> None:
        """Report the current state."""
        host, all_counts = self._host, self._schedule.counts()
        backend = host.backend
        health = model_health(backend.model if backend else '', host.loading, host.problem)
        facts = {'backend': backend.name, 'model': backend.model} if backend else {}
        statuses = [self._status('model', settings, health, facts)]
        self._pulses = {name: self._pulses.get(name) or Pulse() for name in all_counts}
        for name, camera in settings.active_cameras().items():
            link, counts = links[name], all_counts[name]
            rates, silent = self._pulses[name].look(counts, time.monotonic())
            health = self._camera_health(settings, camera, link, counts, silent)
            values = {'topic': link.topic, **rates, **counts.figures()}
            statuses.append(self._status(f'camera {name}'.strip(), settings, health, values))
            if camera.is_scouted:
                statuses.append(self._scout_status(name, settings, counts))
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _scout_status(self, camera: str, settings: Settings, counts: Counts) -> DiagnosticStatus:
        agreements, values = self._schedule.agreements().get(camera, {}), counts.scout_figures()
        for name, agreement in agreements.items():
            values[f'{name}.audits'] = agreement.audits
            values[f'{name}.agreement'] = round(agreement.share, 2)
        health = scout_health(counts, agreements)
        return self._status(f'scout {camera}'.strip(), settings, health, values)

    def _camera_health(
        self, settings: Settings, camera: Camera, link: CameraLink, counts: Counts, silent: bool
    ) -> tuple[Level, str]:
        if not self._schedule.active or not settings.periodic:
            del self._pulses[camera.name]
        if not self._schedule.active:
            loading = self._host.loading
            return (
                Level.WARN,
                'The model is still loading.' if loading else 'The node is not active.',
            )
        if not settings.periodic and not link.problem:
            failure = counts.failure and f'The last trigger failed: {counts.failure}'
            return (Level.WARN, failure) if failure else (Level.OK, 'Waiting for questions.')
        silence = link.silence() if silent else ''
        # People who start the node by hand look at the log first.
        cause = (link.problem or silence) if silent else ''
        if cause and self._logged.get(camera.name) != cause:
            _log.warning('%s', cause)
        self._logged[camera.name] = cause
        unready = ' '.join(check_problems(settings))
        if not (camera.prompt or camera.checks):
            unready = 'There is nothing to ask: set a prompt or a check.'
        return camera_health(counts, link.problem or silence, unready)

    def _status(
        self,
        part: str,
        settings: Settings,
        health: tuple[Level, str],
        values: Mapping[str, object],
    ) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([health[0]]),
            name=f'{self._node.get_fully_qualified_name().lstrip("/")}: {part}',
            message=sendable(health[1]),
            hardware_id=settings.device
            if settings.backend == LOCAL
            else origin(settings.http_server_url),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
