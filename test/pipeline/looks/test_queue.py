"""The rule of priority, with sources that are only names."""

from vlm_genai_ros.pipeline.looks.queue import LookQueue
from vlm_genai_ros.pipeline.looks.source import LookSource


class Name(str):
    reason = None


class Named(LookSource):
    def __init__(self, name, looks=99):
        self.name = Name(name)
        self.looks = looks

    def next_look(self):
        return self.name if self.looks else None

    def started(self, look):
        self.looks -= 1


def turns(queue, count, may_start=lambda look: True):
    return ''.join(queue.take(queue.whose_turn(may_start)) for _ in range(count))


def test_questions_go_first_but_at_most_three_in_a_row_and_the_rest_take_turns():
    queue = LookQueue(Named('Q', looks=7))
    queue.join([Named('a'), Named('b'), Named('c')])
    assert turns(queue, 12) == 'QQQaQQQbQcab'


def test_questions_that_kept_nothing_waiting_do_not_count():
    queue = LookQueue(Named('Q'))
    queue.join([chunks := Named('a', looks=0)])
    assert turns(queue, 5) == 'QQQQQ'
    chunks.looks = 1
    assert turns(queue, 5) == 'QQQaQ'


def test_a_source_that_was_idle_or_held_back_keeps_its_place():
    queue = LookQueue(Named('Q', looks=0))
    queue.join([idle := Named('a', looks=0), Named('b'), Named('c'), Named('d')])
    assert turns(queue, 3, may_start=lambda look: look != 'b') == 'cdc'
    idle.looks = 1
    assert turns(queue, 4) == 'abdc'


def test_a_source_that_has_left_gets_no_turn():
    queue = LookQueue(Named('Q', looks=0))
    queue.join(sources := [Named('a')])
    queue.leave(sources)
    assert not queue.has_look
    assert queue.whose_turn(lambda look: True) is None
