// The task's short-time Fourier transform and its least-squares inverse, for sixteen signals at a time.
#pragma once
#include "fft.h"

constexpr int LARGE_FRAME = 256;

template <int N> struct Windows {
    float analysis[N], synthesis[N];  // With the real transform's constant factors folded in.
    constexpr Windows() {
        for (int i = 0; i < N; i++) {
            const double s = sine(PI * i / N), w = s * s;
            analysis[i] = w / 2, synthesis[i] = w / (w * w + (1 - w) * (1 - w)) / N;
        }
    }
};
template <int N> constexpr Windows<N> WINDOWS;

// Transforms the frame that starts at x, and replaces each coefficient by edit(coefficient, bin).
// If SYNTHESIZE, overwrites the frame's first half by overlap-add with `carry`, and leaves the second in `carry`.
template <int N, bool SYNTHESIZE, class Edit>
__attribute__((noinline)) void edit_frame(Vec *__restrict x, Vec *__restrict carry, Edit edit) {
    constexpr int H = N / 2;
    constexpr auto &window = WINDOWS<N>;
    Complex z[H], y[H];  // y has its parts swapped, which makes the second transform an inverse one.
    const auto windowed = [&](int i) LAMBDA {
        return Complex{x[2 * i] * window.analysis[2 * i], x[2 * i + 1] * window.analysis[2 * i + 1]};
    };
    if constexpr (N < LARGE_FRAME) {
        fft<H>(z, windowed);
    } else {
        for (int i = 0; i < H; i++) y[i] = windowed(i);
        shared_fft<H>(z, y, 1);
    }
    const Vec first = edit(Complex{2 * (z[0].re + z[0].im), splat(0)}, 0).re;
    const Vec last = edit(Complex{2 * (z[0].re - z[0].im), splat(0)}, H).re;
    const Complex middle = edit(Complex{2 * z[H / 2].re, -2 * z[H / 2].im}, H / 2);
    y[0] = {first - last, first + last};
    y[H / 2] = {-2 * middle.im, 2 * middle.re};
#pragma clang loop unroll_count(N <= 32 ? 8 : 1)
    for (int k = 1; k < H / 2; k++) {
        const float c = CIRCLE<N>.cos[k], s = CIRCLE<N>.sin[k];
        const Complex a = z[k], b = z[H - k];
        Complex even{a.re + b.re, a.im - b.im}, odd{a.im + b.im, b.re - a.re};
        Complex turned{odd.re * c + odd.im * s, odd.im * c - odd.re * s};
        const Complex low = edit(even + turned, k);
        const Complex high = edit(Complex{even.re - turned.re, turned.im - even.im}, H - k);
        even = {low.re + high.re, low.im - high.im}, turned = {low.re - high.re, low.im + high.im};
        odd = {turned.re * c - turned.im * s, turned.im * c + turned.re * s};
        y[k] = {even.im + odd.re, even.re - odd.im};
        y[H - k] = {odd.re - even.im, even.re + odd.im};
    }
    if constexpr (SYNTHESIZE) {
        if constexpr (N < LARGE_FRAME) {
            fft<H>(z, [&](int i) LAMBDA { return y[i]; });
        } else {
            shared_fft<H>(z, y, 1);
        }
        UNROLL for (int i = 0; i < H; i++) {
            x[i] = carry[i] + (i % 2 ? z[i / 2].re : z[i / 2].im) * window.synthesis[i];
            carry[i] = (i % 2 ? z[(H + i) / 2].re : z[(H + i) / 2].im) * window.synthesis[H + i];
        }
    }
}

// Applies editor(t), an `edit` as above, to each frame t. x needs room for one hop past its end.
template <int N, bool SYNTHESIZE, class Editor> INLINE void sweep(Vec *x, int frames, Editor editor) {
    constexpr int H = N / 2;
    Vec carry[H] = {};
    for (int i = 0; i < H; i++) x[frames * H + i] = x[i];
    for (int t = 0; t < frames; t++) edit_frame<N, SYNTHESIZE>(x + t * H, carry, editor(t));
    if constexpr (SYNTHESIZE)
        for (int i = 0; i < H; i++) x[i] += carry[i];
}
