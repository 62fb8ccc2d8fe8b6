// Molecular graphs derived from geometry, and the input features of atoms and atom pairs.
#pragma once
#include "dense.h"

constexpr int ATOM_FEATURES = 32, PAIR_FEATURES = 64;
constexpr float RADIUS[5] = {.33f, .76f, .71f, .66f, .60f};  // H C N O F
constexpr int VALENCE[5] = {1, 4, 5, 6, 7};

struct Atom {
  int element, orbital;  // orbital: index of the first basis function
  uint32_t flags;        // binary features
  int orbitals() const { return element ? 4 : 1; }
};
struct Pair {
  uint8_t i, j, hops, ring;  // ring: smallest ring through a bond, or 0
  float r, u[3];             // u: unit vector from i to j
};

// Path length from i to j that does not use a direct bond; 0 if there is none.
inline int detour(const uint32_t* bonds, int i, int j) {
  uint32_t seen = 1u << i, front = bonds[i] & ~(1u << j);
  for (int length = 1; front; length++) {
    if (front >> j & 1) return length;
    seen |= front;
    uint32_t next = 0;
    for (; front; front &= front - 1) next |= bonds[__builtin_ctz(front)];
    front = next & ~seen;
  }
  return 0;
}

struct Molecule {
  std::vector<Atom> atoms;
  std::vector<Pair> pairs;
  int orbitals = 0, electrons = 0;

  Molecule(int n, const int* z, const float* xyz) {
    uint32_t bonds[32] = {}, rings[32] = {};
    constexpr float CUTOFF[3] = {3.3f, 5.2f, 8.f};  // by number of heavy atoms in the pair
    FOR(i, n) FOR(j, i) {
      Pair p{uint8_t(i), uint8_t(j)};
      FOR(k, 3) p.u[k] = xyz[3 * j + k] - xyz[3 * i + k], p.r += p.u[k] * p.u[k];
      p.r = sqrtf(p.r);
      FOR(k, 3) p.u[k] /= p.r;
      if (p.r < RADIUS[z[i]] + RADIUS[z[j]] + .26f) bonds[i] |= 1u << j, bonds[j] |= 1u << i, p.hops = 1;
      if (p.r < CUTOFF[!!z[i] + !!z[j]]) pairs.push_back(p);
    }
    pairs.shrink_to_fit();
    for (Pair& p : pairs) {
      int length = detour(bonds, p.i, p.j);
      if (!p.hops) p.hops = length ? std::min(length, 6) : 6;
      else if (length) p.ring = std::min(length + 1, 8), rings[p.i] |= 1 << (p.ring - 3), rings[p.j] |= 1 << (p.ring - 3);
    }
    FOR(i, n) {
      int degree = std::clamp(__builtin_popcount(bonds[i]), 1, 4), hydrogens = 0;
      uint32_t neighbours = 0;
      FOR(j, n) if (bonds[i] >> j & 1) hydrogens += !z[j], neighbours |= 1 << z[j];
      uint32_t flags = 1 << z[i] | 1 << (4 + degree) | rings[i] << 9 | neighbours << 15;
      if (z[i]) flags |= 1 << (20 + std::min(hydrogens, 3));
      if (z[i] == 1 || z[i] == 2) flags |= 1u << (19 + 4 * z[i] + degree);
      atoms.push_back({z[i], orbitals, flags});
      orbitals += atoms[i].orbitals(), electrons += VALENCE[z[i]];
    }
  }

  void pair_features(const Pair& p, float* out) const {
    const vec lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int a = std::max(atoms[p.i].element, atoms[p.j].element), b = std::min(atoms[p.i].element, atoms[p.j].element);
    float position = logf(p.r / .9f) * 14.5f;
    LANES(c, 32) {
      vec t = lane + float(c) - position;
      at(out + c) = vexp(-.5f * t * t);
      at(out + 32 + c) = splat(0);
    }
    out[32 + a * (a + 1) / 2 + b] = out[46 + p.hops] = 1;
    if (p.ring) out[50 + p.ring] = 1;
    if (p.hops == 1) out[b ? 59 : 60] = (p.r - RADIUS[a] - RADIUS[b]) * (b ? 6 : 20);
    if (p.hops == 2) out[61] = (p.r - RADIUS[a] - RADIUS[b] - 1) * 3;
    out[62] = 2 / p.r - .8f;
  }
};
