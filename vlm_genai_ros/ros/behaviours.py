"""Leaves for py_trees. A tick only reads what has arrived, so something must spin the node."""

import json
import math
import time
import uuid
from collections.abc import Iterable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from py_trees.behaviour import Behaviour
from py_trees.common import Access, Status
from std_msgs.msg import String

from vlm_genai_ros.api.arguments import Schema, read_question
from vlm_genai_ros.api.records import Record
from vlm_genai_ros.core.errors import InputError
from vlm_genai_ros.core.record import NO, SCHEMA, UNKNOWN, YES
from vlm_genai_ros.pipeline.looks.questions import DEFAULT_TIMEOUT
from vlm_genai_ros.settings.specs import check_name
from vlm_genai_ros.settings.values import Rule

# The node learns of a leaf a moment after the leaf learns of the node.
_DISCOVERY = 0.3
# Seconds past a question's timeout, in which the node's own record of that can arrive.
_GRACE = 3.0
_RETRY = 1.0


class _Leaf(Behaviour):
    def __init__(self, name: str, vlm: str) -> None:
        super().__init__(name)
        self._vlm = vlm.rstrip('/')
        self._node: Any = None
        self._subscription: Any = None

    def _listen(self, kwargs: dict[str, Any], kind: type, topic: str, depth: int) -> None:
        if 'node' not in kwargs:
            raise InputError(f'{self.name} needs a ROS node: call tree.setup(node=node).')
        self.shutdown()
        self._node = kwargs['node']
        self._subscription = self._node.create_subscription(
            kind, f'{self._vlm}/{topic}', self._on_message, depth
        )

    def _on_message(self, message: Any) -> None:
        raise NotImplementedError

    def _need_setup(self) -> None:
        if self._node is None:
            raise InputError(f'{self.name} was ticked before tree.setup(node=node).')

    def _says(self, feedback: str, status: Status = Status.RUNNING) -> Status:
        self.feedback_message = feedback
        return status

    def shutdown(self) -> None:
        """Stop listening."""
        if self._node is not None:
            self._node.destroy_subscription(self._subscription)
            self._node = None


class Check(_Leaf):
    """SUCCESS while a standing check's state is `expected`, and FAILURE while it is another.

    It is RUNNING while the state is unknown, as after `silence` seconds with no word of the node.
    """

    def __init__(
        self,
        check: str,
        expected: str = YES,
        *,
        camera: str = '',
        vlm: str = 'vlm',
        silence: float = 2.0,
        name: str | None = None,
    ) -> None:
        check_name(check)
        if not isinstance(expected, str) or expected in ('', UNKNOWN):
            raise InputError(f"expected must be 'yes', 'no' or a choice, not {expected!r}.")
        self._check = f'{camera}/{check}' if camera else check
        self._expected = expected
        super().__init__(name or f'{self._check} is {expected}', vlm)
        self._silence = Rule(float, above=0).read('silence', silence)
        self._heard: tuple[float, list[Any]] = (-math.inf, [])

    @property
    def state(self) -> str:
        """The check's state now: `yes`, `no`, a choice, or `unknown`."""
        return self._values().get('state', UNKNOWN)

    @property
    def probability(self) -> float | None:
        """The probability that `~/states` gives, if any."""
        text = self._values().get('probability')
        return None if text is None else float(text)

    @property
    def bearing(self) -> float | None:
        """The radians to the thing, positive to the left, while the scout has a box on it."""
        text = self._values().get('bearing')
        return None if text is None else float(text)

    def setup(self, **kwargs: Any) -> None:
        """Subscribe, on the ROS node `node`."""
        self._listen(kwargs, DiagnosticArray, 'states', depth=1)

    def update(self) -> Status:
        """Say how the latest state compares."""
        self._need_setup()
        if not (values := self._values()):
            if (statuses := self._statuses()) is None:
                return self._says(f'unknown: {self._subscription.topic_name} is silent')
            known = ', '.join(status.name for status in statuses) or 'none'
            return self._says(f'unknown: the node has no check {self._check}. It has: {known}')
        if (state := values['state']) == UNKNOWN:
            return self._says(UNKNOWN)
        # A misspelt answer would otherwise read as "no" for ever.
        answers = [key.partition('.')[2] for key in values if key.startswith('probabilities.')]
        answers = answers or ([YES, NO] if 'probability' in values else [])
        if answers and self._expected not in answers:
            return self._says(f'{self._expected} is none of the answers: {", ".join(answers)}')
        return self._says(state, Status.SUCCESS if state == self._expected else Status.FAILURE)

    def _on_message(self, message: DiagnosticArray) -> None:
        self._heard = time.monotonic(), message.status

    def _statuses(self) -> list[Any] | None:
        when, statuses = self._heard
        return statuses if time.monotonic() - when < self._silence else None

    def _values(self) -> dict[str, str]:
        own = (status for status in self._statuses() or () if status.name == self._check)
        return {pair.key: pair.value for status in own for pair in status.values}


class Ask(_Leaf):
    """Asks about fresh frames, and is RUNNING until `record` has the reply.

    It is then SUCCESS for any answer and FAILURE for none. With `expected`, FAILURE is another
    choice, so a question that gets no answer is asked again. `key` names a blackboard variable
    for the record.
    """

    def __init__(
        self,
        question: str,
        expected: str | None = None,
        *,
        choices: Iterable[str] | None = None,
        region: Iterable[float] | None = None,
        json_schema: Schema | None = None,
        camera: str = '',
        timeout: float = DEFAULT_TIMEOUT,
        key: str | None = None,
        vlm: str = 'vlm',
        name: str | None = None,
    ) -> None:
        if choices is None and expected in (YES, NO):
            choices = (YES, NO)
        fields = {'choices': choices, 'region': region, 'json_schema': json_schema}
        asked, self._fields = read_question(
            {'question': question, 'camera': camera, 'timeout': timeout, **fields}
        )
        if expected is not None and expected not in asked.choices:
            raise InputError(f'expected must be one of the choices, not {expected!r}.')
        super().__init__(name or question, vlm)
        self.record: Record | None = None
        self._expected = expected
        self._timeout = asked.timeout
        self._key = key
        if key:
            self._board = self.attach_blackboard_client()
            self._board.register_key(key, Access.WRITE)
        self._publisher: Any = None
        # The open question's id, and the latest reply to a question of this leaf.
        self._id = ''
        self._reply: Record | None = None
        self._connected_at = math.inf
        self._due = 0.0
        self._deadline = 0.0

    def setup(self, **kwargs: Any) -> None:
        """Subscribe and advertise, on the ROS node `node`."""
        self._listen(kwargs, String, 'answer', depth=100)
        self._publisher = self._node.create_publisher(String, f'{self._vlm}/ask', 10)

    def initialise(self) -> None:
        """Forget the last answer, which was about another moment."""
        self._need_setup()
        self._keep(None)
        self._start(after=0)

    def update(self) -> Status:
        """Send the question when the node is there, and look for its record."""
        record = self._poll()
        if record is None:
            failed = f'. Last time: {self.record["error"]}' if self.record else ''
            return self._says(f'waiting for {"the answer" if self._id else self._vlm}{failed}')
        self._keep(record)
        if record['status'] == 'ok':
            fits = self._expected in (None, record.get('choice'))
            return self._says(record['result'], Status.SUCCESS if fits else Status.FAILURE)
        if self._expected is None:
            return self._says(record['error'], Status.FAILURE)
        self._start(after=_RETRY)
        return self._says(record['error'])

    def terminate(self, new_status: Status) -> None:
        """Take back a question that is still open."""
        self._cancel()

    def shutdown(self) -> None:
        """Take back a question that is still open, and leave the topics."""
        if self._node is not None:
            self._cancel()
            self._node.destroy_publisher(self._publisher)
        super().shutdown()

    def _on_message(self, message: String) -> None:
        if self._id and (record := json.loads(message.data)).get('id') == self._id:
            self._reply = record

    def _start(self, after: float) -> None:
        self._due = time.monotonic() + after
        self._deadline = self._due + self._timeout + _DISCOVERY

    def _poll(self) -> Record | None:
        """Return the question's record, or one that says why there will be none."""
        reply = self._reply
        now = time.monotonic()
        if reply and reply['id'] == self._id:
            self._id = ''
            return reply
        answering = self._node.count_publishers(self._subscription.topic_name)
        connected = answering and self._publisher.get_subscription_count()
        self._connected_at = min(self._connected_at, now) if connected else math.inf
        if self._id and (not connected or now > self._deadline):
            self._cancel()
            return _failure(f'{self._vlm} did not reply. Has it stopped?')
        if not self._id and now >= max(self._due, self._connected_at + _DISCOVERY):
            self._id = uuid.uuid4().hex
            self._deadline = now + self._timeout + _GRACE
            self._send({**self._fields, 'id': self._id})
        elif not connected and now > self._deadline:
            return _failure(f'No node listens on {self._publisher.topic_name}.')
        return None

    def _cancel(self) -> None:
        # After Ctrl-C, ROS may be shut down before the tree is.
        if self._id and self._node.context.ok():
            self._send({'id': self._id, 'cancel': True})
        self._id = ''

    def _send(self, fields: dict[str, Any]) -> None:
        self._publisher.publish(String(data=json.dumps(fields, ensure_ascii=False)))

    def _keep(self, record: Record | None) -> None:
        self.record = record
        if self._key:
            self._board.set(self._key, record)


def _failure(reason: str) -> Record:
    return {'schema': SCHEMA, 'status': 'error', 'error': reason}
