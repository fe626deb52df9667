"""Depth images and calibrations as drivers send them."""

import struct
from dataclasses import replace

import cv2
import numpy as np

from support import drives
from vlm_genai_ros.core.frames import CompressedImage, RawImage


def raw(samples, encoding='16UC1', padding=0):
    rows = np.pad(samples.view(np.uint8), ((0, 0), (0, padding)))
    height, width = samples.shape
    is_big = samples.dtype.byteorder == '>'
    return RawImage(encoding, width, height, rows.shape[1], rows.ravel(), is_big)


def flat(millimetres, shape=(9, 16)):
    return raw(np.full(shape, millimetres, np.uint16))


def packed(samples, encoding='16UC1', factor=0.0, offset=0.0):
    png = cv2.imencode('.png', np.asarray(samples, np.uint16))[1].tobytes()
    header = struct.pack('<iff', 0, factor, offset)
    return CompressedImage(f'{encoding}; compressedDepth png', header + png)


def in_bag(image):
    fields = (image.height, image.width, image.encoding, 0, image.step, image.data)
    return 'sensor_msgs/msg/Image', fields


def info(stamp, focal=drives.FOCAL, **changes):
    matrix = drives.MATRIX.copy()
    matrix[[0, 4]] = focal
    changes = {'header': drives.header(stamp, 'camera'), 'k': matrix} | changes
    return replace(drives.camera_info(), **changes)
