// Sixteen Fourier transforms at a time, one in each lane of an AVX-512 register, unrolled at compile time.
#pragma once
#include <immintrin.h>

#define INLINE inline __attribute__((always_inline))
#define LAMBDA __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")

using Vec = __m512;
constexpr int LANES = 16;
constexpr double PI = 3.14159265358979323846;

INLINE Vec splat(float value) { return _mm512_set1_ps(value); }

struct Complex {
    Vec re, im;
};
INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
INLINE Complex operator*(Complex a, Vec b) { return {a.re * b, a.im * b}; }
INLINE Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
INLINE Vec norm(Complex a) { return a.re * a.re + (a.im * a.im + 1e-20f); }

constexpr double sine(double x) {
    double term = x, sum = x;
    for (int i = 1; i < 30; i++) sum += term *= -x * x / (2 * i * (2 * i + 1));
    return sum;
}

// The cosines and sines of 2 pi k / N.
template <int N> struct Circle {
    float cos[N], sin[N];
    constexpr Circle() {
        for (int k = 0; k < N; k++) cos[k] = sine(2 * PI * k / N + PI / 2), sin[k] = sine(2 * PI * k / N);
    }
};
template <int N> constexpr Circle<N> CIRCLE;

// (a, b) becomes (a + w b, a - w b) with w = exp(-2 pi i k / N), in six fused operations.
template <int N> INLINE void butterfly(Complex &a, Complex &b, int k) {
    const float c = CIRCLE<N>.cos[k], s = CIRCLE<N>.sin[k];
    const Complex p = a, q = b;
    if (k == 0) {
        a = p + q, b = p - q;
    } else if (4 * k == N) {
        a = {p.re + q.im, p.im - q.re}, b = {p.re - q.im, p.im + q.re};
    } else {
        const float t = s / c;
        const Vec re = _mm512_fmadd_ps(q.im, splat(t), q.re), im = _mm512_fnmadd_ps(q.re, splat(t), q.im);
        a = {_mm512_fmadd_ps(re, splat(c), p.re), _mm512_fmadd_ps(im, splat(c), p.im)};
        b = {_mm512_fnmadd_ps(re, splat(c), p.re), _mm512_fnmadd_ps(im, splat(c), p.im)};
    }
}

// Turns the transforms of the samples that are 0, 2, 1 and 3 modulo 4 into that of all samples.
template <int N> INLINE void merge_quarters(Complex *__restrict out) {
    constexpr int Q = N / 4;
    UNROLL for (int k = 0; k < Q; k++) {
        Complex a = out[k], b = out[k + Q], c = out[k + 2 * Q], d = out[k + 3 * Q];
        butterfly<N / 2>(a, b, k), butterfly<N / 2>(c, d, k);
        butterfly<N>(a, c, k), butterfly<N>(b, d, k + Q);
        out[k] = a, out[k + Q] = b, out[k + 2 * Q] = c, out[k + 3 * Q] = d;
    }
}

// Writes the transform of load(first), load(first + stride), ... to out[0..N).
template <int N, class Load> INLINE void fft(Complex *__restrict out, Load load, int first = 0, int stride = 1) {
    if constexpr (N == 1) {
        out[0] = load(first);
    } else if constexpr (N == 2) {
        out[0] = load(first), out[1] = load(first + stride);
        butterfly<2>(out[0], out[1], 0);
    } else {
        constexpr int Q = N / 4;
        fft<Q>(out, load, first, 4 * stride);
        fft<Q>(out + Q, load, first + 2 * stride, 4 * stride);
        fft<Q>(out + 2 * Q, load, first + stride, 4 * stride);
        fft<Q>(out + 3 * Q, load, first + 3 * stride, 4 * stride);
        merge_quarters<N>(out);
    }
}

// Large transforms are too much code to inline twice: they would overflow the processor's instruction caches.
template <int N> __attribute__((noinline)) void shared_fft(Complex *__restrict out, const Complex *__restrict in, int stride) {
    if constexpr (N <= 16) {
        fft<N>(out, [&](int i) LAMBDA { return in[i * stride]; });
    } else {
        constexpr int Q = N / 4;
        shared_fft<Q>(out, in, 4 * stride);
        shared_fft<Q>(out + Q, in + 2 * stride, 4 * stride);
        shared_fft<Q>(out + 2 * Q, in + stride, 4 * stride);
        shared_fft<Q>(out + 3 * Q, in + 3 * stride, 4 * stride);
        merge_quarters<N>(out);
    }
}
