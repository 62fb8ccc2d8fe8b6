"""A beam search over sets of points to mask, in which gradients propose and the network's answers decide.

After HotFlip: Ebrahimi, Rao, Lowd and Dou (2018), HotFlip: White-Box Adversarial Examples for Text Classification, ACL,
arXiv:1712.06751. One gradient estimates the effect of every possible edit, and a beam of the best edits is extended.

Departures from the paper:
- An edit masks a point of a series, where theirs changes a character.
- A set's promise is its parent's true log-odds plus the last edit's estimate, where theirs adds up the estimates. The
  beam's recent gradients have a share in every estimate.
- The ranking must serve several sizes, so a set is also judged by how its first points did.
- The paper has no use for the points that matter least. Here they are those whose effect stays small over queries in
  which a random share of such points is masked.
"""

import numpy as np
from queries import Floats, Integers, Queries, log_odds

SIZES = (2, 4, 8)
SURVEY_SHARE = 0.2
RECENT_SHARE = 0.3
RECENT_RATE = 0.5
EARLIER_SIZES = 3.0


class Explainer:
    def __init__(self, series: Floats, logits: Floats, budget: int, seed: int) -> None:
        self.shape, self.points = series.shape[1:], series.reshape(len(series), -1)
        self.predicted, self.rng = logits.argmax(axis=1), np.random.default_rng(seed)
        self.rows = np.arange(len(series))[:, None]
        self.width = int((1 - SURVEY_SHARE) * budget - 1) // SIZES[-1]
        self.surveys_left = budget - 1 - self.width * SIZES[-1]
        self.surveys = 0
        self.sizes, self.mean_effects = np.zeros((2, *self.points.shape))
        # For each series and each set in its beam: the points in order, and the cost of the sizes that it has passed.
        self.beam: Integers = np.empty((len(series), 1, 0), dtype=np.int64)
        self.costs = np.zeros((len(series), 1))

    def ask(self) -> Queries:
        if self.surveys_left:
            # Each of the points that have mattered least so far is masked with a chance.
            is_idle = self.sizes < np.quantile(self.sizes, 0.65, axis=1, keepdims=True)
            chance = (0.2, 0.9, 0.5, 0.7)[self.surveys % 4]
            inputs = (self.points * ~(is_idle & (self.rng.random(self.points.shape) < chance)))[:, None]
        else:
            inputs = self.points[:, None].repeat(self.beam.shape[1], axis=1)
            np.put_along_axis(inputs, self.beam, 0.0, axis=2)
        return inputs.reshape(*inputs.shape[:2], *self.shape), self.predicted[:, None].repeat(inputs.shape[1], axis=1)

    def tell(self, logits: Floats, gradients: Floats) -> None:
        effects = gradients.reshape(*gradients.shape[:2], -1) * self.points[:, None]
        if self.surveys_left:
            self.sizes += np.square(effects[:, 0])
            self.surveys_left, self.surveys = self.surveys_left - 1, self.surveys + 1
            self.mean_effects += (effects[:, 0] - self.mean_effects) / self.surveys
            return
        odds, depth = log_odds(logits, self.predicted[:, None]), self.beam.shape[2]
        self.sizes += 0.1 * np.square(effects).mean(axis=1)
        if depth in SIZES:
            self.costs = self.costs + np.tanh(odds / 2)
        if depth < SIZES[-1]:
            self.mean_effects += RECENT_RATE * (effects.mean(axis=1) - self.mean_effects)
            self._extend(odds, (1 - RECENT_SHARE) * effects + RECENT_SHARE * self.mean_effects[:, None])

    def _extend(self, odds: Floats, effects: Floats) -> None:
        """Replaces the beam by the most promising sets that have one point more."""
        np.put_along_axis(effects, self.beam, -np.inf, axis=2)
        tried = np.argsort(-effects, axis=2)[..., : self.width + 1]
        promise = (EARLIER_SIZES * self.costs + odds)[..., None] - np.take_along_axis(effects, tried, axis=2)
        promise, tried = promise.reshape(len(odds), -1), tried.reshape(len(odds), -1)
        order = np.argsort(promise, axis=1)
        parents = order // (self.width + 1)
        sets = np.concatenate([self.beam[self.rows, parents], tried[self.rows, order][..., None]], axis=2)
        # One set can be reached in several orders, of which only the best is kept.
        keys = self.rng.integers(2**40, size=self.points.shape[1])[sets].sum(axis=2)
        is_repeat = np.tril(keys[:, :, None] == keys[:, None], -1).any(axis=2)
        kept = np.argsort(is_repeat, axis=1, kind="stable")[:, : self.width]
        self.beam, self.costs = sets[self.rows, kept], self.costs[self.rows, parents[self.rows, kept]]

    def attribute(self) -> Floats:
        best = self.beam[self.rows[:, 0], self.costs.argmin(axis=1)]
        attributions: Floats = self.sizes.copy()
        np.put_along_axis(attributions, best, attributions.max() + np.arange(SIZES[-1], 0, -1)[None], axis=1)
        return attributions.reshape(len(best), *self.shape)
