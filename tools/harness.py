"""Starts the real nodes as processes in a private ROS domain, and talks to them over DDS."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import rclpy
import yaml
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile
from std_msgs.msg import String

T = TypeVar('T')
BIN = Path(sys.executable).parent
PATIENCE = 90.0
DOMAINS = range(30, 101)
_RESEND = 0.25


class Process:
    """A child process whose output is kept in a file."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str], log: Path) -> None:
        self._log = log
        with log.open('w') as file:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def output(self) -> str:
        """All that it has printed."""
        return self._log.read_text(errors='replace')

    def stop(self, number: int = signal.SIGINT) -> int:
        """Signal it, and return its exit status."""
        self.popen.send_signal(number)
        try:
            return self.popen.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(self.popen.pid, signal.SIGKILL)
            return self.popen.wait()


class Session(ExitStack):
    """A client node, and the processes that it started. Leaving the context ends them all."""

    def __init__(self) -> None:
        super().__init__()
        os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
        if os.environ.get('ROS_DISTRO') == 'humble':
            os.environ['ROS_LOCALHOST_ONLY'] = '1'
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        os.environ.setdefault(
            'ROS_LOG_DIR', str(Path(tempfile.gettempdir(), 'vlm_genai_ros_logs'))
        )
        domain = self._claim_domain()
        self.env = os.environ | {'ROS_DOMAIN_ID': str(domain)}
        self.processes: list[Process] = []
        # Those whose end would make a wait pointless.
        self.vital: list[Process] = []
        self._clients: dict[str, Any] = {}
        context = Context()
        context.init(args=[], domain_id=domain)
        self.node = rclpy.create_node('client', context=context)
        executor = SingleThreadedExecutor(context=context)
        executor.add_node(self.node)
        leaving = threading.Event()

        def spin() -> None:
            while not leaving.is_set():
                executor.spin_once(0.05)

        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        for step in (context.shutdown, self.node.destroy_node, thread.join, leaving.set):
            self.callback(step)

    def _claim_domain(self) -> int:
        """Return a domain that no other session on this machine has, and hold it to the end."""
        # An abstract socket's name is freed with its process, and is the same for every user.
        claim = self.enter_context(socket.socket(socket.AF_UNIX))
        for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
            with suppress(OSError):
                claim.bind(f'\0vlm_genai_ros domain {domain}')
                return domain
        raise RuntimeError('Other tests, demos or benchmarks hold every ROS domain. End some.')

    def run(self, *command: object, env: Mapping[str, str] | None = None) -> Process:
        """Start a program in this domain."""
        log = self.folder / f'{len(self.processes)}.log'
        self.processes.append(Process(command, self.env | dict(env or {}), log))
        self.callback(self.processes[-1].stop)
        return self.processes[-1]

    def start(
        self,
        executable: str | Path,
        parameters: Mapping[str, Any],
        *arguments: object,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start one of the package's nodes, with more `--ros-args` if given."""
        file = self.folder / f'{len(self.processes)}.yaml'
        file.write_text(yaml.safe_dump({'/**': {'ros__parameters': dict(parameters)}}))
        given = ['--params-file', file] if parameters else []
        process = self.run(BIN / executable, '--ros-args', *given, *arguments, env=env)
        if Path(executable).name == 'vlm_node':
            self.vital.append(process)
        return process

    def wait(self, condition: Callable[[], T], seconds: float = PATIENCE) -> T:
        """Return the condition's first true value."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            ended = any(process.popen.poll() is not None for process in self.vital)
            if ended or time.monotonic() > deadline:
                outputs = '\n'.join(process.output[-3000:] for process in self.processes)
                raise TimeoutError(f'{"The node ended" if ended else "Nothing came"}.\n{outputs}')
            time.sleep(0.005)
        return value

    def listen(
        self, topic: str, kind: Any, read: Callable[[Any], T], qos: QoSProfile | int = 200
    ) -> list[T]:
        """Return a list that grows by `read(message)` with each message."""
        heard: list[T] = []
        self.node.create_subscription(kind, topic, lambda m: heard.append(read(m)), qos)
        return heard

    def records(self, topic: str = '/vlm/metadata') -> list[dict[str, Any]]:
        """Return a growing list of the records on a topic."""
        return self.listen(topic, String, lambda message: json.loads(message.data))

    def meet(self, node: str = '/vlm') -> None:
        """Return once a node has discovered every publisher, subscription and client made so far.

        Each side of DDS learns of a match by itself, and a message that is sent in between can be
        lost. Endpoints are announced in order, so a reply to a new client proves all earlier ones.
        """
        client = self.node.create_client(GetParameters, f'{node}/get_parameters')
        self.wait(client.service_is_ready)
        calls, due = [], 0.0

        def is_answered() -> bool:
            nonlocal due
            # This request, or its reply, can be lost in the same way.
            if time.monotonic() >= due:
                calls.append(client.call_async(GetParameters.Request()))
                due = time.monotonic() + _RESEND
            return any(call.done() for call in calls)

        self.wait(is_answered)

    def call(self, service: str, kind: Any, **fields: Any) -> Any:
        """Return the response of a service, which is named `<node>/<name>`."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
            self.wait(self._clients[service].service_is_ready)
            self.meet(service.rpartition('/')[0])
        future = self._clients[service].call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()

    def set(self, name: str, value: Any, node: str = '/vlm') -> Any:
        """Set a parameter as `ros2 param set` does, and return the result."""
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(f'{node}/set_parameters', SetParameters, parameters=parameters).results[0]

    def get(self, name: str, node: str = '/vlm') -> Any:
        """Return a parameter's value."""
        response = self.call(f'{node}/get_parameters', GetParameters, names=[name])
        return parameter_value_to_python(response.values[0])
