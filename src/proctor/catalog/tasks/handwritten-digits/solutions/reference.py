"""A kernel SVM on maps of stroke direction, taken after the slant of each digit is removed.

With only 3,000 examples, building in tolerance to slant and small shifts beats having to learn it.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from sklearn.svm import SVC

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"
DIRECTIONS = 12
CELL = 4

Array = NDArray[np.float64]


def deskew(image: Array) -> Array:
    """Shear the image so that its ink stands upright, and centre it."""
    positions = np.indices(image.shape).reshape(2, -1)
    centre = np.average(positions, axis=1, weights=image.ravel())
    spread = np.cov(positions, aweights=image.ravel())
    shear = np.array([[1, 0], [spread[0, 1] / spread[0, 0], 1]])
    middle = (np.array(image.shape) - 1) / 2
    return np.asarray(ndimage.affine_transform(image, shear, offset=centre - shear @ middle, order=1))


def directions(image: Array) -> Array:
    """Share each pixel's gradient between its two nearest directions, then blur onto a coarse grid."""
    down, right = ndimage.sobel(image, axis=0), ndimage.sobel(image, axis=1)
    angle = np.arctan2(down, right) / (2 * np.pi) * DIRECTIONS
    distance = np.abs((angle - np.arange(DIRECTIONS)[:, None, None] + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2)
    maps = np.hypot(down, right) * np.maximum(1 - distance, 0)
    grid = ndimage.gaussian_filter(maps, sigma=(0, CELL / 2, CELL / 2))[:, CELL // 2 :: CELL, CELL // 2 :: CELL]
    # The root keeps a few heavy strokes from dominating the distance between two digits.
    return np.asarray(np.sqrt(grid / grid.sum()).ravel())


def features(table: pd.DataFrame) -> Array:
    images = (np.asarray(Image.open(DATA / path)) / 255 for path in table["image"])
    return np.array([directions(deskew(image)) for image in images])


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    model = SVC(C=10).fit(features(train), train["digit"])
    test[["id"]].assign(digit=model.predict(features(test))).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
