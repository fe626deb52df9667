"""Evaluations in this process, against the scripted server."""

import cv2
import numpy as np
import pytest

from support.pictures import settings_of
from support.server import completion, jpegs_of
from vlm_genai_ros.offline.evaluation.evaluate import Candidate, evaluate


def _by_channel(body):
    """P(yes) is the picture's red for the model `red`, and its green for `green`."""
    bgr = cv2.imdecode(np.frombuffer(jpegs_of(body)[-1], np.uint8), cv2.IMREAD_COLOR)
    yes = float(np.clip(cv2.mean(bgr)[1 if body['model'] == 'green' else 2] / 255, 0.01, 0.99))
    top = dict(sorted({'Yes': yes, 'No': 1 - yes}.items(), key=lambda item: -item[1]))
    return completion(next(iter(top)), top=top)


@pytest.fixture
def evaluated(server, tmp_path):
    """Return a function of a source, the labels' text, and each run's parameters by its name."""
    server.respond = _by_channel
    base = {**server.parameters, 'check_names': ['c'], 'checks__c__question': 'Is it red?'}

    def run(source, labels, options=None, **runs):
        (tmp_path / 'labels.csv').write_text(labels)
        runs = runs or {'a': {}}
        named = [Candidate(name, settings_of(**base | own)) for name, own in runs.items()]
        sources = [str(each) for each in (source if isinstance(source, list) else [source])]
        return evaluate(
            sources, [tmp_path / 'labels.csv'], named, tmp_path / 'out', **options or {}
        )

    return run
