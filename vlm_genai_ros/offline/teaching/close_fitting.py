"""Fits the head that tells a found thing's states apart, from close looks at it.

A thing keeps its state for seconds, so labels alone mostly teach the light and the angle of those
seconds. The choices' own words therefore lead, wherever they agree with the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vlm_genai_ros.offline.labels.split import folds
from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.fitting import auc
from vlm_genai_ros.offline.teaching.quality import STRETCHES
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.settings.cameras_and_checks import Check

# The method was tuned as a whole on the `pointing` benchmark, whose one check with choices is a
# traffic light.

# From this AUC on, the words agree with the labels.
_HELPFUL_TEXT = 0.9
# The labels then weigh this much beside the words, which weigh 1.
_BESIDE_TEXT = 0.3
# Logits for each standard deviation of a score.
_SLOPE = 2.5
# A way to differ that makes up this share of all the noise counts half.
_DAMPED_FROM = 0.02


@dataclass(frozen=True)
class CloseLook:
    """The embedding of a close look at one thing in a frame, and that thing's answer."""

    frame: IndexedFrame
    answer: str
    embedding: np.ndarray


def fit_close_look(
    check: Check, answers: Sequence[str], things: Sequence[CloseLook], encoder: Encoder
) -> tuple[Head, list[str]]:
    """Return the head, and each thing's answer while its stretch was held out."""
    frames = [thing.frame for thing in things]
    looks = np.array([thing.embedding[0] for thing in things], np.float32)
    truth = np.array([[thing.answer == answer for answer in answers] for thing in things])
    texts = encoder.embed_texts([f'{check.question} {answer}' for answer in answers])
    texts = texts - texts.mean(0)
    all_means = _means(looks, truth, looks.mean(0))
    centre = all_means.mean(0)
    text_helps = _agree(texts, looks, truth, all_means)

    def fit(rows: np.ndarray) -> np.ndarray:
        means = _means(looks[rows], truth[rows], centre)
        noise = looks[rows] - truth[rows] @ means
        taught = _scaled(_damped(means - centre, noise), looks - centre)
        worded = _scaled(_damped(texts, noise), looks - centre)
        return _SLOPE * (worded + _BESIDE_TEXT * taught if text_helps else taught)

    held_out = []
    for stretch, rest in folds(frames, STRETCHES):
        best = ((looks[stretch] - centre) @ fit(rest).T).argmax(1)
        held_out += [answers[index] for index in best]
    whole = fit(np.arange(len(frames))).astype(np.float32)
    head = Head(
        answers=tuple(answers), windows=np.zeros_like(whole), whole=whole, bias=-whole @ centre
    )
    return head, held_out


def _agree(texts: np.ndarray, looks: np.ndarray, truth: np.ndarray, means: np.ndarray) -> bool:
    """Say whether the words rank the looks as labelled, once they are damped as the head's are."""
    scores = _damped(texts, looks - truth @ means) @ looks.T
    ranks = [auc(own, is_so) for own, is_so in zip(scores, truth.T, strict=True)]
    return bool(np.mean([rank for rank in ranks if rank is not None]) >= _HELPFUL_TEXT)


def _means(looks: np.ndarray, truth: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.array([looks[is_so].mean(0) if is_so.any() else otherwise for is_so in truth.T])


def _damped(directions: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Take out the ways in which looks at one state differ, such as distance and glare."""
    if not noise.any():
        return directions
    _, spreads, ways = np.linalg.svd(noise, full_matrices=False)
    shares = spreads**2 / (spreads**2 + _DAMPED_FROM * (spreads**2).sum())
    return directions - (directions @ ways.T * shares) @ ways


def _scaled(directions: np.ndarray, looks: np.ndarray) -> np.ndarray:
    return directions / max(float((looks @ directions.T).std()), 1e-6)
