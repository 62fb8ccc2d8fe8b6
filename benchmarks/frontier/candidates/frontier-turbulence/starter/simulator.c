// Two-dimensional flow on a periodic square of side 2 pi: pseudo-spectral on N x N points, with classical Runge-Kutta.
// N is a power of two, given when compiling. Each vector holds the same number of 16 flows.
#include <string.h>

#define K ((N - 1) / 3)  // the highest wavenumber that is free of aliasing
#define WIDTH (2 * K + 1)
#define LANES 16
#define FORCED 4  // the wavenumber of the forcing
#define INLINE static inline __attribute__((always_inline))

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef struct { Vector re, im; } Complex;
typedef Complex Spectrum[K + 1][WIDTH];  // by ky, and by kx + K
typedef struct { Vector viscosity, drag, beta, forcing; } Physics;

static Spectrum state, stage, total;
static Complex rows[WIDTH][N + 1];  // by ky + K; the spare entry keeps a column out of a single cache set
static const float (*roots)[2];     // the cosine and sine of 2 pi j / N

INLINE Complex add(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
INLINE Complex sub(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
INLINE Complex scale(Complex a, float s) { return (Complex){a.re * s, a.im * s}; }
INLINE Complex times(Complex a, float c, float s) { return (Complex){a.re * c - a.im * s, a.re * s + a.im * c}; }
INLINE Complex turn(Complex a, int j, float sign) { return j ? times(a, roots[j][0], sign * roots[j][1]) : a; }
INLINE Complex times_i(Complex a) { return (Complex){-a.im, a.re}; }

// The last pass of a transform whose length is an odd power of two.
INLINE void pairs(Complex *x) {
  if (__builtin_ctz(N) % 2 == 0) return;
  for (int i = 0; i < N; i += 2) {
    Complex a = x[i], b = x[i + 1];
    x[i] = add(a, b), x[i + 1] = sub(a, b);
  }
}

// From coefficients to values. These are in a scrambled order, which to_spectrum expects.
static void to_grid(Complex *x) {
  for (int q = N / 4, stride = 1; q >= 1; q /= 4, stride *= 4)
    for (int j = 0; j < q; j++)
      for (Complex *p = x + j; p < x + N; p += 4 * q) {
        Complex a = add(p[0], p[2 * q]), b = sub(p[0], p[2 * q]);
        Complex c = add(p[q], p[3 * q]), d = times_i(sub(p[q], p[3 * q]));
        p[0] = add(a, c), p[q] = turn(add(b, d), j * stride, 1);
        p[2 * q] = turn(sub(a, c), 2 * j * stride, 1), p[3 * q] = turn(sub(b, d), 3 * j * stride, 1);
      }
  pairs(x);
}

// The inverse of to_grid, times N.
static void to_spectrum(Complex *x) {
  pairs(x);
  for (int q = 1 + __builtin_ctz(N) % 2, stride = N / 4 / q; q < N; q *= 4, stride /= 4)
    for (int j = 0; j < q; j++)
      for (Complex *p = x + j; p < x + N; p += 4 * q) {
        Complex one = turn(p[q], j * stride, -1), two = turn(p[2 * q], 2 * j * stride, -1);
        Complex three = turn(p[3 * q], 3 * j * stride, -1);
        Complex a = add(p[0], two), b = sub(p[0], two), c = add(one, three), d = times_i(sub(one, three));
        p[0] = add(a, c), p[q] = sub(b, d), p[2 * q] = sub(a, c), p[3 * q] = add(b, d);
      }
}

INLINE float inverse_square(int kx, int ky) { return kx || ky ? 1.0f / (kx * kx + ky * ky) : 0; }

// Leaves the coefficients of (u + iv)^2 in `rows`, times N^2. They determine the advection (Basdevant 1983).
static void square_velocity(Spectrum vorticity) {
  for (int ky = -K; ky <= K; ky++) {
    Complex *row = rows[ky + K];
    memset(row + K + 1, 0, (N - WIDTH) * sizeof(Complex));
    for (int kx = -K; kx <= K; kx++) {
      Complex w = ky < 0 ? vorticity[-ky][K - kx] : vorticity[ky][K + kx];
      if (ky < 0) w.im = -w.im;
      row[kx & (N - 1)] = times(w, kx * inverse_square(kx, ky), ky * inverse_square(kx, ky));
    }
    to_grid(row);
  }
  for (int x = 0; x < N; x++) {
    Complex column[N];
    memset(column + K + 1, 0, (N - WIDTH) * sizeof(Complex));
    for (int ky = -K; ky <= K; ky++) column[ky & (N - 1)] = rows[ky + K][x];
    to_grid(column);
    for (Complex *w = column; w < column + N; w++) *w = (Complex){w->re * w->re - w->im * w->im, 2 * w->re * w->im};
    to_spectrum(column);
    for (int ky = -K; ky <= K; ky++) rows[ky + K][x] = column[ky & (N - 1)];
  }
  for (int ky = -K; ky <= K; ky++) to_spectrum(rows[ky + K]);
}

INLINE Complex tendency(Complex w, int kx, int ky, const Physics *physics, float hyperviscosity) {
  Complex s = rows[K + ky][kx & (N - 1)], mirror = rows[K - ky][-kx & (N - 1)];
  float shear = (kx * kx - ky * ky) / (4.0f * N * N), strain = kx * ky / (2.0f * N * N), k2 = kx * kx + ky * ky;
  Vector damping = physics->viscosity * k2 + physics->drag + hyperviscosity * k2 * k2;
  Vector wave = physics->beta * (kx * inverse_square(kx, ky));
  Complex rate = {shear * (s.im + mirror.im) - strain * (s.re + mirror.re) - damping * w.re - wave * w.im,
                  shear * (mirror.re - s.re) - strain * (s.im - mirror.im) - damping * w.im + wave * w.re};
  if (kx == 0 && ky == FORCED) rate.re += physics->forcing / 2;
  return rate;
}

static void step(const Physics *physics, float hyperviscosity, float dt) {
  const float weights[] = {dt / 6, dt / 3, dt / 3, dt / 6}, advances[] = {dt / 2, dt / 2, dt};
  for (int i = 0; i < 4; i++) {
    Complex(*from)[WIDTH] = i ? stage : state;
    square_velocity(from);
    for (int ky = 0; ky <= K; ky++)
      for (int x = 0; x < WIDTH; x++) {
        Complex rate = tendency(from[ky][x], x - K, ky, physics, hyperviscosity);
        Complex sum = add(i ? total[ky][x] : state[ky][x], scale(rate, weights[i]));
        if (i == 3) state[ky][x] = sum;
        else total[ky][x] = sum, stage[ky][x] = add(state[ky][x], scale(rate, advances[i]));
      }
    // A real field has a symmetric row ky = 0, which rounding must not break.
    Complex *row = (i == 3 ? state : stage)[0] + K;
    for (int kx = 1; kx <= K; kx++) row[-kx] = (Complex){row[kx].re, -row[kx].im};
  }
}

// Writes the `modes` coefficients of each flow after every `steps` steps, `frames` times.
void simulate(int count, int modes, int frames, int steps, float dt, float hyperviscosity, const float (*circle)[2],
              const int (*waves)[2], const float start[][modes][2], const float (*parameters)[4],
              float out[][frames][modes][2]) {
  roots = circle;
  for (int first = 0; first < count; first += LANES) {
    int lanes = count - first < LANES ? count - first : LANES;
    Physics physics = {0};
    memset(state, 0, sizeof state);
    for (int l = 0; l < lanes; l++) {
      const float *p = parameters[first + l];
      physics.viscosity[l] = p[0], physics.drag[l] = p[1], physics.beta[l] = p[2], physics.forcing[l] = p[3];
      for (int m = 0; m < modes; m++) {
        int kx = waves[m][0], ky = waves[m][1];
        const float *w = start[first + l][m];
        state[ky][K + kx].re[l] = w[0], state[ky][K + kx].im[l] = w[1];
        if (ky == 0) state[0][K - kx].re[l] = w[0], state[0][K - kx].im[l] = -w[1];
      }
    }
    for (int frame = 0; frame < frames; frame++) {
      for (int i = 0; i < steps; i++) step(&physics, hyperviscosity, dt);
      for (int l = 0; l < lanes; l++)
        for (int m = 0; m < modes; m++) {
          const Complex *w = &state[waves[m][1]][K + waves[m][0]];
          out[first + l][frame][m][0] = w->re[l], out[first + l][frame][m][1] = w->im[l];
        }
    }
  }
}
