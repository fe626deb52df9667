"""Measures how far the order of choices, and a first token that they share, move the answer."""

import threading
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from support.pictures import settings_of
from tools.bench.corridors import boxes, check, picture, spread
from vlm_genai_ros.answering.backend import Backend, Request
from vlm_genai_ros.answering.choices import lettered, read_vote, worded
from vlm_genai_ros.backends import make_backend
from vlm_genai_ros.imaging.pictures import LazyPicture, from_rgb

_QUESTION = 'Which of these is in the picture?'
_NAMES = {
    'chair': 'chair',
    'exit': 'exit sign',
    'extinguisher': 'fire extinguisher',
    'bin': 'trash bin',
}
_FRAMES_EACH = 6


def choices() -> None:
    """Four choices, on corridor frames that show exactly one of them."""
    labelled, names = boxes(('b.mp4', 'c.mp4')), list(_NAMES.values())
    alike = [f'the {name}' for name in names[:2]] + names[2:]
    truth, single, shipped, shared = [], [], [], []
    with closing(make_backend(settings_of())) as backend:
        backend.load()
        for index, kind in enumerate(_NAMES):
            places = [p for p, found in labelled.items() if found.keys() & _NAMES.keys() == {kind}]
            for place in spread(places, _FRAMES_EACH):
                rgb = picture(place)
                truth.append(index)
                single.append([_one_listing(backend, rgb, names, turn) for turn in range(4)])
                shipped.append(_shipped(backend, rgb, names))
                shared.append(_shipped(backend, rgb, alike))
    once, ours, begun = np.array(single), np.array(shipped), np.array(shared)
    picks, turned = once.argmax(axis=2), once.mean(axis=1)
    places_won = np.bincount(((3 - picks - np.arange(4)) % 4).ravel(), minlength=4)
    print(f'  {len(truth)} frames. Shipped: {(ours.argmax(axis=1) == truth).sum()} right')
    print(
        f'  One listing: {(truth == picks.T).sum() / 4:.1f} right; its rotation changes '
        f'{(np.ptp(picks, axis=1) > 0).sum()} answers, and moves a probability by '
        f'{np.ptp(once, axis=1).max(axis=1).mean():.3f}; A to D win {places_won.tolist()} times'
    )
    for title, other in (('The opposite order, rotated', turned), ('Two begin with "the"', begun)):
        print(
            f'  {title}: changes {(other.argmax(axis=1) != ours.argmax(axis=1)).sum()} answers, '
            f'and moves a probability by {abs(other - ours).max(axis=1).mean():.3f}'
        )
    print(f'  Those two gain {(begun - ours)[:, :2].sum(axis=1).mean():+.3f} together')


def _shipped(backend: Backend, rgb: np.ndarray, names: Sequence[str]) -> list[float]:
    shares = check(backend, rgb, question=_QUESTION, choices=names).probabilities
    if shares is None:
        raise RuntimeError('The model gave no probabilities.')
    return [shares[name] for name in names]


def _one_listing(backend: Backend, rgb: np.ndarray, names: list[str], turn: int) -> list[float]:
    """Ask once, with the choices in an order that the node never uses."""
    listing = lettered(names[::-1][turn:] + names[::-1][:turn])
    text = worded(_QUESTION, listing)
    settings = settings_of()
    pictures = [
        LazyPicture(from_rgb(rgb), 0, settings.max_image_size, backend.input_size(settings))
    ]
    request = Request(
        pictures, [0.0], text, {'max_new_tokens': 1}, settings, None, True, len(names)
    )
    reply = backend.generate(request, threading.Event())
    vote = read_vote(reply, listing)
    if vote is None or vote.shares is None:
        raise RuntimeError(f'The model gave no probabilities: {reply.tokens}')
    return [vote.shares[name] for name in names]
