"""A sample of 5,000 MNIST digits as PNG files, split by a stratified draw."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from proctor_kit import shuffle_with_ids, stratified_split, write_supervised

SIDE = 28


def prepare(raw: Path, public: Path, private: Path, seed: int) -> None:
    rows = np.loadtxt(raw / "mnist_5k.csv.gz", delimiter=",", dtype=np.uint8)
    digits = pd.DataFrame({"pixels": list(rows[:, :-1].reshape(-1, SIDE, SIDE)), "digit": rows[:, -1]})
    train, test = stratified_split(digits, by="digit", test_fraction=0.4, seed=seed)
    # The source is sorted by digit. Saving after the shuffle keeps that order out of file times and inodes.
    train, test = shuffle_with_ids(train, test, seed=seed)
    train, test = save_images(train, public, "images/train"), save_images(test, public, "images/test")
    write_supervised(train, test, public, private, targets={"digit": 0})


def save_images(table: pd.DataFrame, public: Path, folder: str) -> pd.DataFrame:
    """Write each row's pixels to a file, and return the table with the file's path in their place."""
    (public / folder).mkdir(parents=True)
    paths = [f"{folder}/{number}.png" for number in table["id"]]
    for path, pixels in zip(paths, table["pixels"], strict=True):
        # Compressed bytes depend on the build of zlib; stored ones do not.
        Image.fromarray(pixels).save(public / path, compress_level=0)
    return table.drop(columns="pixels").assign(image=paths)
