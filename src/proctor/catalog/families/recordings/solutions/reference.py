"""Measures each recording's waves, takes out the patient and the device, and picks the finding of least cost."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.signal import find_peaks, peak_widths
from scipy.special import softmax

from proctor_solutions.sensor_logs import Array, cells, interpolated
from proctor_solutions.untidy import read, submit


def levelled(signals: Array) -> Array:
    """Without the sloping base, which is fitted to the samples that lie nearest to it."""
    line = np.column_stack([np.ones(signals.shape[1]), np.linspace(-1, 1, signals.shape[1])])
    smooth, weights = gaussian_filter1d(signals, 1.5), np.ones(signals.shape)
    weights[:, 6:-12] = 0.01
    for _ in range(5):
        gram = np.einsum("rt,ti,tj->rij", weights, line, line)
        base = np.linalg.solve(gram, ((weights * smooth) @ line)[..., None])[..., 0] @ line.T
        weights = 1 / (1 + ((smooth - base) / 6) ** 2) ** 2
    return np.asarray(signals - base)


def measures(signals: Array, rates: Array) -> Array:
    """The logarithms of each wave's height, width and delay, and of the ripple's pitch and size."""
    smooth = np.array([gaussian_filter1d(row, 1.9 * rate) for row, rate in zip(signals, rates, strict=True)])
    sizes = np.abs(smooth)
    waves = int(np.median([len(find_peaks(row, prominence=0.25 * row.max())[0]) for row in sizes]))
    found = np.full((len(signals), 3 * waves - 1), np.nan)
    for index, row in enumerate(sizes):
        peaks, details = find_peaks(row, prominence=0)
        if len(peaks) >= waves:
            peaks = np.sort(peaks[np.argsort(-details["prominences"])[:waves]])
            whole = row[peaks], np.zeros(waves, dtype=np.intp), np.full(waves, len(row) - 1, dtype=np.intp)
            widths, _, left, right = peak_widths(row, peaks, 0.4, whole)
            delays, widths = np.diff(left + right) / rates[index], widths / rates[index]
            own = np.sqrt((widths**2 - (2.02 * 1.9) ** 2).clip(1))  # without what the smoothing added
            found[index] = np.log([*(row[peaks] * widths / own), *own, *delays.clip(1)])
    spectrum = np.abs(np.fft.rfft(signals * np.hanning(signals.shape[1]), 2048))[:, 330:920]
    return np.column_stack([found, np.log((330 + spectrum.argmax(axis=1)) * rates), np.log(spectrum.max(axis=1))])


def departures(table: Array, rows: pd.DataFrame) -> Array:
    left = pd.DataFrame(table)
    for _ in range(8):
        for group in (rows.device, rows.patient):
            left -= left.groupby(group).transform("mean")
        left = left.where(left.abs() < 4 * left.std())
    return np.asarray((left / left.std()).fillna(0).clip(-3, 3))


def chances(x: Array, is_possible: Array, wanted: Array) -> Array:
    """Softmax regression with few traits for each class, which allows that some labels are wrong."""
    classes = is_possible.shape[1]

    def predict(weights: Array, rows: Array) -> Array:
        terms = np.einsum("rtk,tkc->rc", rows, weights[classes - 1 :].reshape(*rows.shape[1:], -1))
        return np.asarray(softmax(np.pad(terms + weights[: classes - 1], ((0, 0), (1, 0))), axis=1))

    def loss(weights: Array, wrong: float) -> tuple[float, Array]:
        joint = (p := predict(weights, x)) * np.where(is_possible, 1 - wrong, wrong / (classes - 1))
        error = (p - joint / joint.sum(axis=1, keepdims=True))[:, 1:]
        grouped = weights[classes - 1 :].reshape(*x.shape[1:], -1)
        size = np.sqrt((grouped**2).sum(axis=1, keepdims=True) + 1e-3)
        slope = np.einsum("rtk,rc->tkc", x, error) + 4 * grouped / size / (1 + size)
        return 4 * np.log1p(size).sum() - np.log(joint.sum(axis=1)).sum(), np.append(error.sum(axis=0), slope)

    start = np.zeros((x[0].size + 1) * (classes - 1))
    fits = [minimize(loss, start, (wrong,), "L-BFGS-B", jac=True, options={"maxiter": 150}) for wrong in (0.005, 0.08)]
    return predict(min(fits, key=lambda each: each.fun).x, wanted)


def main() -> None:
    train, test, costs = read("train.csv"), read("test.csv"), read("costs.csv").set_index("truth").astype(float)
    rows = pd.concat([train, test], ignore_index=True)
    rates = rows.device.map(read("devices.csv").set_index("device").samples_per_second).to_numpy(float) / 1000
    signals = cells(rows.filter(regex=r"^t_\d"))
    signals[(signals % 1000 == 0) & (signals != 0)] = np.nan
    traits = departures(measures(levelled(interpolated(signals.T).T), rates), rows)
    x = np.stack([traits, np.tanh(1.5 * traits), *(np.abs(traits - knot) for knot in (-0.6, 0, 0.6))], axis=-1)
    x -= x.mean(axis=0)
    # Where many labels are blank, they are the normal recordings that nobody entered.
    labels = train.finding.fillna("normal") if train.finding.isna().mean() > 0.12 else train.finding.dropna()
    found = chances(x[labels.index], labels.to_numpy()[:, None] == costs.index.to_numpy(), x[len(train) :])
    submit(test[["id"]], finding=costs.columns[(found @ costs.to_numpy()).argmin(axis=1)])


if __name__ == "__main__":
    main()
