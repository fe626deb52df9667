"""Fits the head that tells a found thing's states apart, from close looks at it.

A thing keeps its state for seconds, so labels alone mostly teach the light and the angle of those
seconds. The choices' own words therefore lead, wherever they agree with the labels.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from vlm_genai_ros.offline.recordings.recording import IndexedFrame
from vlm_genai_ros.offline.teaching.fitting import auc
from vlm_genai_ros.offline.teaching.quality import stretches
from vlm_genai_ros.scout.encoder import Encoder
from vlm_genai_ros.scout.head import Head
from vlm_genai_ros.settings.cameras_and_checks import Check

# The method was tuned as a whole on the `pointing` benchmark, whose one check with choices is a
# traffic light.

# From this AUC on, the words agree with the labels.
_HELPFUL_TEXT = 0.75
# The labels then weigh this much beside the words, which weigh 1.
_BESIDE_TEXT = 0.3
# Logits for each standard deviation of a score.
_SLOPE = 2.5
# A way to differ that makes up this share of all the noise counts half.
_DAMPED_FROM = 0.02


def fit_close_look(
    check: Check,
    answers: Sequence[str],
    labels: Mapping[IndexedFrame, str],
    embeddings: Mapping[IndexedFrame, np.ndarray],
    encoder: Encoder,
) -> tuple[Head, dict[IndexedFrame, str]]:
    """Return the head, and each frame's answer while its stretch was held out."""
    frames = list(labels)
    looks = np.array([embeddings[frame][0] for frame in frames], np.float32)
    truth = np.array([[labels[frame] == answer for answer in answers] for frame in frames])
    texts = encoder.embed_texts([f'{check.question} {answer}' for answer in answers])
    texts = texts - texts.mean(0)
    ranks = [auc(looks @ text, is_so) or 0.5 for text, is_so in zip(texts, truth.T, strict=True)]
    text_helps = np.mean(ranks) >= _HELPFUL_TEXT
    centre = _means(looks, truth, looks.mean(0)).mean(0)

    def fit(rows: np.ndarray) -> np.ndarray:
        means = _means(looks[rows], truth[rows], centre)
        noise = looks[rows] - truth[rows] @ means
        taught = _scaled(_damped(means - centre, noise), looks - centre)
        worded = _scaled(_damped(texts, noise), looks - centre)
        return _SLOPE * (worded + _BESIDE_TEXT * taught if text_helps else taught)

    held_out: dict[IndexedFrame, str] = {}
    for stretch, rest in stretches(labels):
        best = ((looks[stretch] - centre) @ fit(rest).T).argmax(1)
        held_out |= {frames[row]: answers[index] for row, index in zip(stretch, best, strict=True)}
    whole = fit(np.arange(len(frames))).astype(np.float32)
    head = Head(
        answers=tuple(answers), windows=np.zeros_like(whole), whole=whole, bias=-whole @ centre
    )
    return head, held_out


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
