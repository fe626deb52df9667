"""Publishes the health of the model, the cameras and all that goes with them on /diagnostics."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from vlm_genai_ros.backends.deferred import Deferred
from vlm_genai_ros.core.health import Level, Status
from vlm_genai_ros.pipeline.answering.backend import fallback_reason
from vlm_genai_ros.pipeline.health.diagnosis import (
    Condition,
    RateMeter,
    camera_health,
    model_health,
    on_demand_health,
    scout_health,
)
from vlm_genai_ros.pipeline.health.workers import WorkerStatus
from vlm_genai_ros.pipeline.schedule.loading import ModelHost
from vlm_genai_ros.pipeline.schedule.schedule import Schedule
from vlm_genai_ros.ros.camera import CameraLink
from vlm_genai_ros.ros.redaction import shown
from vlm_genai_ros.ros.vlm.companions import Companions
from vlm_genai_ros.ros.vlm.server_watch import ServerWatch
from vlm_genai_ros.settings.configuration import check_problems
from vlm_genai_ros.settings.endpoint import origin
from vlm_genai_ros.settings.fields import LOCAL, Settings
from vlm_genai_ros.settings.unused import unused_settings

_log = logging.getLogger(__name__)


class Diagnostics:
    """Call `publish` once a second."""

    def __init__(
        self, node: Node, schedule: Schedule, host: ModelHost, companions: Companions
    ) -> None:
        self._node = node
        self._schedule = schedule
        self._host = host
        self._companions = companions
        self._publisher = node.create_publisher(DiagnosticArray, '/diagnostics', 10)
        self._meters: dict[str, RateMeter] = {}
        self._logged: dict[str, str] = {}
        self._server = ServerWatch()

    def publish(self, settings: Settings, links: Mapping[str, CameraLink]) -> None:
        """Report the current state."""
        node = self._node.get_fully_qualified_name().lstrip('/')
        hardware = (
            settings.device if settings.backend == LOCAL else origin(settings.http_server_url)
        )
        statuses = [
            DiagnosticStatus(
                level=bytes([level]),
                name=f'{node}: {part}'.strip(),
                message=shown(text),
                hardware_id=hardware,
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            for part, (level, text), values in self._parts(settings, links)
        ]
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _parts(self, settings: Settings, links: Mapping[str, CameraLink]) -> Iterator[Status]:
        conditions = self._schedule.conditions()
        workers = self._schedule.worker_status()
        unreachable = self._server.failure(settings, workers.answers)
        if unreachable and not settings.local_fallback:
            workers = replace(workers, outage=workers.outage or unreachable)
            conditions = {name: replace(c, workers=workers) for name, c in conditions.items()}
        yield self._model(workers, unreachable if settings.local_fallback else '')
        self._meters = {name: self._meters.get(name) or RateMeter() for name in conditions}
        self._logged = {name: self._logged.get(name, '') for name in conditions}
        unready = ' '.join(check_problems(settings))
        typos = ' '.join(unused.text for unused in unused_settings(settings) if unused.is_typo)
        for name in settings.active_cameras():
            condition = conditions[name]
            link = links[name]
            rates = self._meters[name].update(condition.counts, time.monotonic())
            level, text = self._camera_health(settings, condition, link, unready)
            health = (max(level, Level.WARN), f'{text} {typos}') if typos else (level, text)
            yield f'camera {name}', health, {'topic': link.topic, **rates, **condition.figures()}
            if condition.camera.is_scouted:
                yield _scout(condition)
        yield from self._companions.statuses(settings)
        if settings.evidence_path and (evidence := self._schedule.context.evidence):
            yield 'evidence', *evidence.health()

    def _model(self, workers: WorkerStatus, unreachable: str) -> Status:
        host = self._host
        if (backend := host.backend) is None:
            return 'model', model_health('', host.loading, host.problem), {}
        fallback = fallback_reason(backend) or unreachable
        health = model_health(backend.model, host.loading, host.problem, workers, fallback)
        if isinstance(backend, Deferred) and not backend.is_loaded and health[0] is Level.OK:
            health = Level.OK, f'{backend.model} is not needed, so it is not loaded.'
        facts = {'backend': backend.name, 'model': shown(backend.model)}
        return 'model', health, facts | ({'fallback_reason': shown(fallback)} if fallback else {})

    def _camera_health(
        self,
        settings: Settings,
        condition: Condition,
        link: CameraLink,
        unready: str,
    ) -> tuple[Level, str]:
        camera = condition.camera
        if not self._schedule.active or not settings.periodic:
            del self._meters[camera.name]
        if not self._schedule.active:
            loading = self._host.loading
            return (
                Level.WARN,
                'The model is still loading.' if loading else 'The node is not active.',
            )
        if not settings.periodic and not link.problem:
            return on_demand_health(condition)
        silence = link.silence() if condition.is_silent else ''
        # People who start the node by hand look at the log first.
        cause = (link.problem or silence) if condition.is_silent else ''
        if cause and self._logged[camera.name] != cause:
            _log.warning('%s', cause)
        self._logged[camera.name] = cause
        if not (camera.prompt or camera.checks):
            unready = 'There is nothing to ask: set a prompt or a check.'
        return camera_health(condition, link.problem or silence, unready)


def _scout(condition: Condition) -> Status:
    values = condition.counts.scout_figures()
    for name, agreement in condition.agreements.items():
        values[f'{name}.audits'] = len(agreement.agreed)
        values[f'{name}.agreement'] = round(agreement.share, 2)
    health = scout_health(condition.counts, condition.agreements, condition.workers.scout_silence)
    return f'scout {condition.camera.name}', health, values
