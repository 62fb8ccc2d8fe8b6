// The 16 eigenpairs around the Fermi level of a small symmetric matrix, one in each SIMD lane.
#pragma once
#include "dense.h"

constexpr int MAX_ORBITALS = 64;
typedef float Square[MAX_ORBITALS][MAX_ORBITALS];

// One Householder step on the leading k x k block; leaves the reflector in row k, returns the off-diagonal.
template <int NV> float reflect(Square a, int k) {
  float* u = a[k];
  std::fill(u + k, u + MAX_ORBITALS, 0.f);
  vec s = {}, uv[NV], p[NV] = {};
  FOR(v, NV) s += at(u + 16 * v) * at(u + 16 * v);
  float norm2 = hsum(s), last = u[k - 1], off = -copysignf(sqrtf(norm2), last);
  float scale = norm2 > 1e-16f ? 1 / sqrtf(norm2 - last * off) : 0;
  u[k - 1] -= off;
  FOR(v, NV) at(u + 16 * v) = uv[v] = at(u + 16 * v) * scale;
  FOR(i, k) FOR(v, NV) p[v] += u[i] * at(a[i] + 16 * v);
  s = splat(0);
  FOR(v, NV) s += p[v] * uv[v];
  alignas(64) float q[16 * NV];
  float half = hsum(s) / 2;
  FOR(v, NV) at(q + 16 * v) = p[v] -= half * uv[v];
  FOR(i, k) {
    float ui = u[i], qi = q[i];
    FOR(v, NV) at(a[i] + 16 * v) -= ui * p[v] + qi * uv[v];
  }
  return off;
}

inline vec pivot(vec x) {
  return _mm512_mask_mov_ps(x, _mm512_cmplt_ps_mask(_mm512_abs_ps(x), splat(1e-7f)), splat(1e-7f));
}

// Smoothed LUMO - HOMO of `a`, which is overwritten: with d gap / d a if `derivative` is set.
inline float frontier_gap(Square a, int n, int occupied, float temperature, bool derivative) {
  float d[MAX_ORBITALS], e[MAX_ORBITALS];  // e[k] couples k - 1 and k
  for (int k = n - 1; k > 0; k--) {
    d[k] = a[k][k];
    e[k] = k > 48 ? reflect<4>(a, k) : k > 32 ? reflect<3>(a, k) : k > 16 ? reflect<2>(a, k) : reflect<1>(a, k);
  }
  d[0] = a[0][0], e[0] = 0;

  // Bisection on Sturm counts.
  vec index, level = splat(-5), weight = {};
  FOR(l, 16) index[l] = std::clamp(occupied - 8 + l, 0, n - 1);
  for (float step = 16; step > 1e-5f; step /= 2) {
    vec q = splat(1), below = {};
    FOR(i, n) {
      q = d[i] - level - (e[i] * e[i] + 1e-20f) / q;
      below = _mm512_mask_add_ps(below, _mm512_cmplt_ps_mask(q, splat(0)), below, splat(1));
    }
    level = _mm512_mask_mov_ps(level + step, _mm512_cmplt_ps_mask(index, below), level - step);
  }
  float sum[2] = {};
  FOR(l, 16) if (index[l] == occupied - 8 + l)
    sum[l / 8] += weight[l] = expf(-fabsf(level[l] - level[7 + l / 8]) / temperature);
  float gap = level[8] - level[7] - temperature * logf(sum[0] * sum[1]);
  if (!derivative) return gap;
  FOR(l, 16) weight[l] /= l < 8 ? -sum[0] : sum[1];

  // Eigenvectors by twisted factorisation.
  vec down[MAX_ORBITALS], up[MAX_ORBITALS], z[MAX_ORBITALS], best = splat(1e30f), twist = {}, norm2 = {};
  down[0] = pivot(d[0] - level), up[n - 1] = pivot(d[n - 1] - level);
  for (int i = 1, j = n - 2; i < n; i++, j--) {
    down[i] = pivot(d[i] - level - e[i] * e[i] / down[i - 1]);
    up[j] = pivot(d[j] - level - e[j + 1] * e[j + 1] / up[j + 1]);
  }
  FOR(i, n) {
    vec residual = _mm512_abs_ps(down[i] + up[i] - d[i] + level);
    twist = _mm512_mask_mov_ps(twist, _mm512_cmplt_ps_mask(residual, best), splat(i));
    best = _mm512_min_ps(best, residual);
  }
  FOR(i, n) z[i] = _mm512_maskz_mov_ps(_mm512_cmpeq_ps_mask(twist, splat(i)), splat(1));
  for (int i = n - 2; i >= 0; i--)
    z[i] = _mm512_mask_mov_ps(z[i], _mm512_cmplt_ps_mask(splat(i), twist), -e[i + 1] / down[i] * z[i + 1]);
  for (int i = 1; i < n; i++)
    z[i] = _mm512_mask_mov_ps(z[i], _mm512_cmplt_ps_mask(twist, splat(i)), -e[i] / up[i] * z[i - 1]);
  FOR(i, n) norm2 += z[i] * z[i];
  for (int k = 1; k < n; k++) {
    vec dot = {};
    FOR(i, k) dot += a[k][i] * z[i];
    FOR(i, k) z[i] -= a[k][i] * dot;
  }

  FOR(i, n) LANES(c, n) at(a[i] + c) = splat(0);
  FOR(l, 16) if (fabsf(weight[l]) > 2e-3f && norm2[l] < 1e20f) {
    alignas(64) float orbital[MAX_ORBITALS] = {};
    FOR(i, n) orbital[i] = z[i][l];
    float w = weight[l] / norm2[l];
    FOR(i, n) LANES(c, n) at(a[i] + c) += w * orbital[i] * at(orbital + c);
  }
  return gap;
}
