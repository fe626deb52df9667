"""Fits a check's head to labelled frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.stats import mannwhitneyu

from vlm_genai_ros.scout.encoder import Encoder, view_of
from vlm_genai_ros.scout.head import Head, probabilities, soft_maximum
from vlm_genai_ros.scout.taught import answers_of
from vlm_genai_ros.settings.cameras_and_checks import Check

# The priors are compared on so many stretches. Each costs a fit for each prior.
_FOLDS = 4
# Labels on which they are compared, at most. This bounds the time of those fits.
_MOST_TO_COMPARE = 160
# An AUC. Text that ranks the labels this well, a little above chance, is kept.
_HELPFUL_TEXT = 0.6
# Standard deviations of the prior, in logits: of the text's weights, and of the bias. The bias is
# nearly free, since nothing is known of how often the answer is yes.
_TEXT_SPREAD = 0.7
_BIAS_SPREAD = 5.0
# Standard deviations of a text score. The best of many windows lies well above their mean even
# without the thing, so the bias starts this far down.
_BEST_WINDOW_LEAD = 1.5
# A cosine. In footage that never changes, a text score's spread would otherwise be near zero.
_LEAST_SPREAD = 0.003
# A probability. Adding it keeps one wrong label from deciding between the priors.
_LABEL_NOISE = 1e-3
# These bound the time of a fit.
_SOLVER_LIMITS = {'maxiter': 80, 'ftol': 1e-5}


@dataclass(frozen=True)
class Prior:
    """What is expected of a head before any label: the text's weights, and the labels' freedom."""

    text_on_windows: float
    text_on_whole: float
    freedom_on_windows: float
    freedom_on_whole: float

    @property
    def uses_windows(self) -> bool:
        """Whether single windows count at all."""
        return self.freedom_on_windows > 0


# "Is there a chair?": the text finds the thing, and the labels correct it.
THING = Prior(text_on_windows=1.5, text_on_whole=0.5, freedom_on_windows=16, freedom_on_whole=16)
# "Is an obstacle close?": the text misleads, and no single window tells.
SCENE = Prior(text_on_windows=0, text_on_whole=0, freedom_on_windows=0, freedom_on_whole=16)


class Fitter:
    """Fits heads for one check. `background` holds embeddings from all over the footage."""

    def __init__(self, check: Check, encoder: Encoder, background: np.ndarray) -> None:
        self.answers = answers_of(check)
        self._windows = encoder.windows
        self._region = check.region
        views = self.views(background)
        self._mean_window = views[:, 1:].mean((0, 1))
        self._mean_whole = views[:, 0].mean(0)
        texts = encoder.embed_texts(texts_of(check))
        if check.choices:
            texts = texts - texts.mean(0)
        # Scaled so that a text score of 1 is one standard deviation in this footage.
        spreads = np.maximum((views @ texts.T).std((0, 1)), _LEAST_SPREAD)
        self._texts = texts / spreads[:, None]

    def views(self, embeddings: np.ndarray) -> np.ndarray:
        """Return embeddings as this check sees them."""
        return view_of(embeddings, self._windows, self._region)

    def text_scores(self, views: np.ndarray) -> np.ndarray:
        """Return frames x texts: the question's one, or one for each choice."""
        return (views @ self._texts.T).max(1)

    def best_prior(self, views: np.ndarray, answers: Sequence[str]) -> Prior:
        """Return the prior that predicts better on stretches of these frames, in order."""
        step = math.ceil(len(views) / _MOST_TO_COMPARE)
        views = views[::step]
        answers = answers[::step]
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
            return float(-np.log(probabilities(logits)[truth] + _LABEL_NOISE).sum())

        return min((THING, SCENE), key=surprise)

    def fit(self, views: np.ndarray, answers: Sequence[str], prior: Prior) -> Head:
        """Return the head that is most likely, given the prior and the labels."""
        truth = np.array([[answer == each for each in self.answers] for answer in answers])
        windows = views[:, 1:] - self._mean_window
        all_windows = windows.reshape(-1, windows.shape[-1])
        whole = views[:, 0] - self._mean_whole
        rows, width = self._texts.shape
        # With yes and no, only yes has a row: no stays at zero.
        unfitted = len(self.answers) - rows

        def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
            """Return the negative log of the posterior, and its gradient."""
            on_windows, on_whole, bias = self._weights(values, prior)
            window_scores = (all_windows @ on_windows.T).reshape(len(windows), -1, rows)
            best, shares = soft_maximum(window_scores)
            logits = best + whole @ on_whole.T + bias
            guess = probabilities(np.pad(logits, ((0, 0), (unfitted, 0))))
            miss = (guess - truth)[:, -rows:].astype(np.float32)
            windows_slope = (shares * miss[:, None]).reshape(-1, rows).T @ all_windows
            whole_slope = miss.T @ whole
            text_on_windows_slope = (windows_slope * self._texts).sum(1) * _TEXT_SPREAD
            if not prior.uses_windows:
                text_on_windows_slope[:] = 0
            gradient = np.column_stack(
                [
                    windows_slope * prior.freedom_on_windows,
                    whole_slope * prior.freedom_on_whole,
                    text_on_windows_slope,
                    (whole_slope * self._texts).sum(1) * _TEXT_SPREAD,
                    miss.sum(0) * _BIAS_SPREAD,
                ]
            )
            total = values @ values / 2 - np.log(guess[truth] + 1e-30).sum()
            return float(total), gradient.ravel() + values

        # Each row has weights on the windows and on the whole, the text's on both, and a bias.
        start = np.zeros(rows * (2 * width + 3))
        values = minimize(cost, start, jac=True, method='L-BFGS-B', options=_SOLVER_LIMITS).x
        on_windows, on_whole, bias = self._weights(values, prior)
        bias = bias - on_windows @ self._mean_window - on_whole @ self._mean_whole
        return Head(
            answers=self.answers,
            windows=np.pad(on_windows.T, ((0, 0), (unfitted, 0))).T,
            whole=np.pad(on_whole.T, ((0, 0), (unfitted, 0))).T,
            bias=np.pad(bias, (unfitted, 0)),
        )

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
        if not prior.uses_windows:
            text[:, 0] = 0
        along = text.astype(np.float32).T[:, :, None] * self._texts
        return (
            along[0] + own_windows * prior.freedom_on_windows,
            along[1] + own_whole * prior.freedom_on_whole,
            bias[:, 0] * _BIAS_SPREAD - _BEST_WINDOW_LEAD * prior.text_on_windows,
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
