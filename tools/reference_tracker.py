"""Runs ByteTrack with its defaults, in the venv of the references: `reference_tracker.py RATE`.

It reads a JSON list with each frame's detections, as left, top, right, bottom and score. It writes
the CPU seconds that it took, and each frame's tracked boxes, as left, top, right, bottom and id.
"""

import json
import sys
import time

import numpy as np
import supervision
from trackers import ByteTrackTracker

frames = json.load(sys.stdin)
tracker = ByteTrackTracker(frame_rate=float(sys.argv[1]))
started = time.process_time()
tracked = []
for frame in frames:
    rows = np.array(frame, float).reshape(-1, 5)
    found = tracker.update(supervision.Detections(xyxy=rows[:, :4], confidence=rows[:, 4]))
    # An id of -1 is that of a box which has no track yet.
    tracked.append(np.column_stack([found.xyxy, found.tracker_id])[found.tracker_id >= 0].tolist())
json.dump({'seconds': time.process_time() - started, 'frames': tracked}, sys.stdout)
