import random

from tools.harness import Session


def test_sessions_at_the_same_time_never_share_a_domain(monkeypatch):
    monkeypatch.setattr(random, 'SystemRandom', lambda: random.Random(0))
    with Session() as first, Session() as second:
        assert first.env['ROS_DOMAIN_ID'] != second.env['ROS_DOMAIN_ID']
