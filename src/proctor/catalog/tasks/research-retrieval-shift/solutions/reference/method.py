"""Querybank normalisation (QB-Norm) with the inverted softmax, on queries that are first mapped back into place.

Bogolin, Croitoru, Jin, Liu and Albanie (2022), Cross Modal Retrieval with Querybank Normalisation, CVPR,
arXiv:2112.12777.

A hub is a gallery item that lies close to many queries. A bank of queries measures that, and an item's
exp(BETA * cosine) is divided by its sum over the bank.

Departures from the paper:
- Its bank is fixed, and made of training queries. There are none here, and they would not show the hubs that a
  corruption makes. This bank is the stream so far, the current batch included.
- Every query is normalised, and by a power of the sum, where its "dynamic" form leaves some queries alone.
- Queries are first re-centred and partly recoloured, as in the baselines. That map is then corrected by a ridge
  regression of the bank on its own soft answers.
- A query is averaged with earlier ones that are so close that they probably ask for the same item.
- The constants are tuned on the development data; the authors' code has a BETA of 20.
"""

import numpy as np
from baselines.coral import matrix_power
from embeddings import Centring, Floats, Rows, unit

BETA = 12.0
HUB_POWER = 0.7
PRIOR_BANK = 4
MEMORY = 128
PRIOR = 128
COLOUR_POWER = 0.4
RIDGE = 0.13
"""Times the embeddings' size."""
REFIT_GROWTH = 1.25
NEIGHBOURS = 4
CLOSE = 5.0
"""In standard deviations of the cosine between two unrelated queries."""


class Retriever:
    def __init__(self, gallery: Floats) -> None:
        covariance = np.cov(gallery, rowvar=False)
        self._gallery, self._target = unit(gallery), covariance / np.trace(covariance)
        self._centre = Centring(MEMORY)
        self._bank = self._whitened = gallery[:0]
        self._sums: Floats = np.zeros(len(gallery))
        self._fitted = 0

    def retrieve(self, queries: Floats) -> Rows:
        centred, earlier = self._centre(queries), self._bank
        self._bank = np.vstack([earlier, centred])
        if len(self._bank) >= REFIT_GROWTH * self._fitted:
            self._fit()
            self._whitened = unit(earlier @ self._whitening)
        else:
            self._sums = self._sums + self._affinities(centred).sum(axis=0)
        whitened = unit(centred @ self._whitening)
        if len(earlier) > NEIGHBOURS:
            cosines, least = whitened @ self._whitened.T, min(CLOSE / np.sqrt(queries.shape[1]), 0.9)
            nearest = np.argpartition(-cosines, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
            shares = np.sqrt(((np.take_along_axis(cosines, nearest, axis=1) - least) / (1 - least)).clip(0))
            centred = centred + np.einsum("qn,qnd->qd", shares, earlier[nearest])
        self._whitened = np.vstack([self._whitened, whitened])
        rows: Rows = (self._affinities(centred) / self._sums**HUB_POWER).argmax(axis=1)
        return rows

    def _affinities(self, centred: Floats) -> Floats:
        affinities: Floats = np.exp(BETA * (unit(centred @ self._map) @ self._gallery.T))
        return affinities

    def _count_bank(self) -> Floats:
        """Sums each item's affinities over the bank, and returns them normalised."""
        affinities = self._affinities(self._bank)
        self._sums = affinities.sum(axis=0) + PRIOR_BANK * affinities.mean()
        return np.asarray(affinities / self._sums**HUB_POWER)

    def _fit(self) -> None:
        self._fitted, size = self._bank.shape
        scatter, share = self._bank.T @ self._bank, self._fitted / (self._fitted + PRIOR)
        covariance = share * scatter / np.trace(scatter) + (1 - share) * self._target
        self._whitening = matrix_power(covariance, -0.5).astype(np.float32)
        colouring = matrix_power(covariance, -COLOUR_POWER) @ matrix_power(self._target, COLOUR_POWER)
        self._map: Floats = colouring.astype(np.float32)

        chances = np.square(self._count_bank())
        mapped, answers = unit(self._bank @ self._map), chances / chances.sum(axis=1, keepdims=True) @ self._gallery
        misses = answers / np.sum(mapped * answers, axis=1).mean() - mapped
        correction = np.linalg.solve(mapped.T @ mapped + RIDGE * size * np.eye(size), mapped.T @ misses)
        self._map = (self._map + self._map @ correction).astype(np.float32)
        self._count_bank()
