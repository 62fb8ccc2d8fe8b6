// Runs the clusters of one magnet side by side. Each feels the spins that it omits through their mean field.
#pragma once
#include "cluster.h"
#include "selection.h"

typedef struct {
  Choice choices[CLUSTERS];
  Floats weights[CLUSTERS];     // of each cluster in the mean
  Floats z[CLUSTERS][FRAMES];   // what each cluster finds
  Floats mean[FRAMES];
  Floats damping;
} Evolution;

// Merges four steps into one. A lone spin's motion is kept exactly.
static void build_long_step(const Settings *s, const Magnet *m, LongStep *step) {
  Complex h = cis(m->field), g = cis(m->kick);
  Floats c = g.re * h.re, ratio = 4 * c * (2 * c * c - 1);  // cos w and sin 4w / sin w, for the rotation w of one step
  Floats sine = ratio * g.im, t = ratio * g.re * h.im / (1 + 8 * c * c * (c * c - 1)), t2 = t * t, s2 = sine * sine;
  Floats angle = sine * (1 + s2 * (1 / 6.f + s2 * (0.075f + s2 * 0.055f))) * (1 - s->kick_shift * m->coupling_squares);
  step->field = t * (1 - t2 * (1 / 3.f - t2 * (0.198f - t2 * 0.11f))) * (1 + s->field_shift * m->coupling_squares);

  step->cut_field = s->cut_field * m->field * inverse(4 * (m->field * m->field + m->kick * m->kick));
  step->cut_tangent = s->cut_kick * m->kick * inverse(4 * (m->field * m->field + m->kick * m->kick));

  Floats couplings[DEGREE], squares = {0}, kick2 = m->kick * m->kick;
  for (int d = 0; d < DEGREE; d++) {
    couplings[d] = 4 * m->couplings[d] * (1 + s->coupling_shift * (kick2 + pick(kick2, m->neighbours[d])));
    squares += couplings[d] * couplings[d];
  }
  for (int i = 0; i < SPINS; i++) step->couplings[i] = neighbour_sum(m, couplings, keep(1 << i, splat(1)));
  Complex kick = cis(angle * (1 + s->gradient * squares));
  step->cosine = kick.re, step->tangent = kick.im / kick.re;
  step->gradient = s->gradient * angle / (kick.re * kick.re);
  step->damping = s->damping * s->gradient * angle * step->tangent;

  // The first step starts from a tilted state, which is the corrector of the splitting, and is taken in the mean field.
  Floats local = neighbour_sum(m, couplings, m->start), tilt = s->tilt * m->kick * local;
  Complex phase = cis(s->tilt_phase * (step->field + local) * m->start);
  Complex first = cis(angle * (1 + s->gradient * squares + s->first_gradient * (local * local - squares)));
  Floats norm = inverse(root(1 + tilt * tilt));
  Complex flipped = {-tilt * phase.im * norm, tilt * phase.re * norm};
  __mmask16 down = less(m->start, splat(0));
  Complex a = {choose(down, flipped.re, norm), keep(down, flipped.im)}, b =
      {choose(down, norm, flipped.re), keep(~down, flipped.im)};
  step->up = (Complex){first.re * a.re - first.im * b.re, first.re * a.im - first.im * b.im};
  step->down = (Complex){first.re * b.re + first.im * a.re, first.re * b.im + first.im * a.im};
}

static void evolve(const Settings *s, const Lattice *l, const Magnet *m, const Team *team, Evolution *e) {
  static Cluster clusters[CLUSTERS];
  LongStep step;
  build_long_step(s, m, &step);
  list_choices(l, team, e->choices);
  e->damping = step.damping;
  e->mean[0] = 2 * (step.up.re * step.up.re + step.up.im * step.up.im) - 1;

  Floats total = splat(1e-9f);
  for (int c = 0; c < CLUSTERS; c++) {
    Floats precision = inverse(absolute(e->choices[c].error * e->choices[c].error - s->floor) + s->weight_floor);
    total += e->weights[c] = keep(e->choices[c].members, precision * precision);
  }
  for (int c = 0; c < CLUSTERS; c++) {
    e->weights[c] /= total, e->z[c][0] = e->mean[0];
    if (c < team->count) build_cluster(clusters + c, &step, e->choices[c].members);
  }
  for (int frame = 1; frame < FRAMES; frame++) {
    Floats previous = e->mean[frame - 1], mean = {0};
    const int forward = frame & 1;
    for (int c = 0; c < team->count; c++) {
      Floats gap = previous - e->z[c][frame - 1];
      Floats unseen = choose(e->choices[c].members, s->feedback * gap, s->mean_field * previous);
      set_outside(s, clusters + c, 4 * neighbour_sum(m, m->couplings, unseen), s->nudge * gap, forward);
    }
    for (int k = 0; k < team->count; k++) {
      int c = forward ? team->count - 1 - k : k;  // starts with the cluster that is still in the cache
      e->z[c][frame] = advance(clusters + c, forward);
      mean += e->weights[c] * e->z[c][frame];
    }
    e->mean[frame] = mean;
  }
}
