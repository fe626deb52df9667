"""Fits a check's head to labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.stats import mannwhitneyu

from vlm_genai_ros.scout.encoder import Encoder, view_of
from vlm_genai_ros.scout.head import Head, probabilities, soft_maximum
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

_FOLDS = 4
_MOST_TO_COMPARE = 160
_HELPFUL_TEXT = 0.6
# How far the labels may move the weights of the text, and the bias.
_TEXT_SPREAD, _BIAS_SPREAD = 0.7, 5.0


@dataclass(frozen=True)
class Prior:
    """What is expected of a head before any label: the text's weights, and the labels' freedom."""

    text_on_windows: float
    text_on_whole: float
    freedom_on_windows: float
    freedom_on_whole: float


# "Is there a chair?": the text finds the thing, and the labels correct it.
THING = Prior(1.5, 0.5, 16, 16)
# "Is an obstacle close?": the text misleads, and no single window tells.
SCENE = Prior(0, 0, 0, 16)


class Fitter:
    """Fits heads for one check. `background` holds embeddings from all over the footage."""

    def __init__(self, check: Check, encoder: Encoder, background: np.ndarray) -> None:
        self.answers = answers_of(check)
        self._windows, self._region = encoder.windows, check.region
        views = self.views(background)
        self._centres = np.array([views[:, 1:].mean((0, 1)), views[:, 0].mean(0)])
        texts = encoder.embed_texts(texts_of(check))
        if check.choices:
            texts = texts - texts.mean(0)
        # Scaled so that a text score of 1 is one standard deviation in this footage.
        self._texts = texts / np.maximum((views @ texts.T).std((0, 1)), 0.003)[:, None]

    def views(self, embeddings: np.ndarray) -> np.ndarray:
        """Return embeddings as this check sees them."""
        return view_of(embeddings, self._windows, self._region)

    def text_scores(self, views: np.ndarray) -> np.ndarray:
        """Return frames x texts: the question's one, or one for each choice."""
        return (views @ self._texts.T).max(1)

    def best_prior(self, views: np.ndarray, answers: Sequence[str]) -> Prior:
        """Return the prior that predicts better on stretches of these frames, in order."""
        some = slice(None, None, -(-len(views) // _MOST_TO_COMPARE))
        views, answers = views[some], answers[some]
        truth = np.arange(len(views)), [self.answers.index(answer) for answer in answers]
        if len(views) < 2 * _FOLDS or self._text_helps(views, answers):
            return THING
        folds = np.arange(len(views)) * _FOLDS // len(views)

        def surprise(prior: Prior) -> float:
            logits = np.zeros((len(views), len(self.answers)))
            for fold in set(folds):
                rest = np.flatnonzero(folds != fold)
                head = self.fit(views[rest], [answers[i] for i in rest.tolist()], prior)
                logits[folds == fold] = head.logits(views[folds == fold])
            return float(-np.log(probabilities(logits)[truth] + 1e-3).sum())

        return min((THING, SCENE), key=surprise)

    def fit(self, views: np.ndarray, answers: Sequence[str], prior: Prior) -> Head:
        """Return the head that is most likely, given the prior and the labels."""
        truth = np.array([[answer == each for each in self.answers] for answer in answers])
        parts = views[:, 1:] - self._centres[0]
        flat, whole = parts.reshape(-1, parts.shape[-1]), views[:, 0] - self._centres[1]
        # With yes and no, only yes has a row: no stays at zero.
        rows, width = self._texts.shape
        unfitted = ((0, 0), (len(self.answers) - rows, 0))

        def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
            on_windows, on_whole, bias = self._weights(values, prior)
            best, shares = soft_maximum((flat @ on_windows.T).reshape(len(parts), -1, rows))
            guess = probabilities(np.pad(best + whole @ on_whole.T + bias, unfitted))
            miss = (guess - truth)[:, -rows:].astype(np.float32)
            slopes = ((shares * miss[:, None]).reshape(-1, rows).T @ flat, miss.T @ whole)
            along_text = [(slope * self._texts).sum(1) * _TEXT_SPREAD for slope in slopes]
            gradient = np.column_stack([
                slopes[0] * prior.freedom_on_windows,
                slopes[1] * prior.freedom_on_whole,
                along_text[0] * bool(prior.freedom_on_windows),
                along_text[1],
                miss.sum(0) * _BIAS_SPREAD,
            ])  # fmt: skip
            total = values @ values / 2 - np.log(guess[truth] + 1e-30).sum()
            return float(total), gradient.ravel() + values

        start, limits = np.zeros(rows * (2 * width + 3)), {'maxiter': 80, 'ftol': 1e-5}
        values = minimize(cost, start, jac=True, method='L-BFGS-B', options=limits).x
        on_windows, on_whole, bias = self._weights(values, prior)
        bias = bias - on_windows @ self._centres[0] - on_whole @ self._centres[1]
        padded = (
            np.pad(each.T, unfitted[-each.ndim :]).T for each in (on_windows, on_whole, bias)
        )
        return Head(self.answers, *padded)

    def _text_helps(self, views: np.ndarray, answers: Sequence[str]) -> bool:
        """Few labels often prefer no text by chance, so text that ranks them well is kept."""
        scores = self.text_scores(views).T
        each = zip(self.answers[-len(scores) :], scores, strict=True)
        ranks = [auc(own, np.array(answers) == answer) for answer, own in each]
        return bool(np.mean([0.5 if rank is None else rank for rank in ranks]) >= _HELPFUL_TEXT)

    def _weights(self, values: np.ndarray, prior: Prior) -> tuple[np.ndarray, ...]:
        """Turn values that are standard normal under the prior into a head's weights."""
        rows, width = self._texts.shape
        table = values.astype(np.float32).reshape(rows, -1)
        own_windows, own_whole, more_text, bias = np.split(table, [width, 2 * width, -1], 1)
        text = [prior.text_on_windows, prior.text_on_whole] + more_text * _TEXT_SPREAD
        text[:, 0] *= bool(prior.freedom_on_windows)
        along = text.astype(np.float32).T[:, :, None] * self._texts
        return (
            along[0] + own_windows * prior.freedom_on_windows,
            along[1] + own_whole * prior.freedom_on_whole,
            bias[:, 0] * _BIAS_SPREAD - 1.5 * prior.text_on_windows,
        )


def texts_of(check: Check) -> list[str]:
    """Return the texts that a head starts from: the question, or one for each choice."""
    return [f'{choice}. {check.question}' for choice in check.choices] or [check.question]


def auc(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """Return the chance that a positive outranks a negative, if there are both."""
    if positive.all() or not positive.any():
        return None
    wins = mannwhitneyu(scores[positive], scores[~positive], method='asymptotic').statistic
    return float(wins / positive.sum() / (~positive).sum())
