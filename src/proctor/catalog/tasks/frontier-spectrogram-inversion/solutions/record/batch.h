// Sixteen phase-retrieval problems, one to a lane, and the Douglas-Rachford iteration that solves them.
#pragma once
#include <math.h>
#include <string.h>

#include "stft.h"

constexpr int LENGTH = 1024, MAX_FRAMES = 64;

// One run of the iteration: a main phase, a quench, and a polish by gradient steps. Mirrored in solver.py.
// Stiff magnitude constraints shake the iterate out of shallow minima, so stiffness acts as a temperature.
struct Cooling {
    float steps;
    float polish;                         // The share of the steps that polish.
    float quench;                         // The share of the other steps that quench.
    float hot, cold, last;                // The stiffness at the start, before the quench, and after it.
    float hot_tilt, cold_tilt;            // In the main phase, the stiffness of bin k goes with (1 + k) ^ tilt,
    float dc;                             // and that of bin 0 has this further factor.
    float hot_relaxation, cold_relaxation;  // The step length; 1 in plain Douglas-Rachford.
    float hot_reflection, cold_reflection;  // The product of step length and reflection; 1 in plain Douglas-Rachford.
    float hot_softness, cold_softness;    // No coefficient is stretched by a factor over 1 + 1 / softness.
    float momentum, rate;                 // Of the gradient steps.
    float edge[3];                        // The weights of the three highest bins, which alias in a band-limited problem.
    float calm;                           // A factor on the stiffness of frames that are not `stirred`.
    float edge_cost;                      // A further factor on the weights of the two highest bins, in `measure`.
};

INLINE float mix(float from, float to, float share) { return from + share * (to - from); }
INLINE Vec choose(__mmask16 mask, Vec yes, Vec no) { return _mm512_mask_blend_ps(mask, no, yes); }

// Magnitude is Vec if the lanes hold different problems, and float if they share one.
template <int N, class Magnitude> struct Batch {
    static constexpr int H = N / 2, BINS = H + 1;
    int frames;
    Vec x[LENGTH + H];
    Magnitude magnitude[LENGTH + MAX_FRAMES];
    Complex memory[LENGTH + MAX_FRAMES];  // What an iteration carries over to the next, beside x.
    Vec cost[MAX_FRAMES];                 // Each frame's squared error, as of the last `measure`.
    __mmask16 stirred[MAX_FRAMES];

    static float weight(int k, const Cooling &c) { return k > H - 3 ? c.edge[H - k] : 1; }

    // With z the iterate, f its soft projection on the magnitudes and P the projection on consistent spectra:
    // z += relaxation * (P(z + gain * (f - z)) - f). The term with P is kept as x, and the rest in `memory`.
    // `pull` is the share of the way that f goes, times gain * relaxation.
    void step(const float *pull, const float *calm_pull, float relaxation, float gain, float limit) {
        const float loss = 1 / gain, keep = 1 - relaxation + relaxation * loss;
        sweep<N, true>(x, frames, [&](int t) {
            return [=, m = magnitude + t * BINS, rest = memory + t * BINS, mask = stirred[t]](Complex current, int k) LAMBDA {
                const Complex z = current + rest[k];
                const Vec stretch = _mm512_min_ps(m[k] * _mm512_rsqrt14_ps(norm(z)) - 1, splat(limit));
                const Vec reflect = stretch * choose(mask, splat(pull[k]), splat(calm_pull[k])) + relaxation;
                rest[k] = z * (keep - loss * reflect);
                return z * reflect;
            };
        });
    }

    // A step of Nesterov's method on the squared error.
    void descend(const float *rate, float momentum) {
        sweep<N, true>(x, frames, [&](int t) {
            return [=, m = magnitude + t * BINS, previous = memory + t * BINS](Complex current, int k) LAMBDA {
                const Complex z = current + (current - previous[k]) * momentum;
                previous[k] = current;
                return z * (m[k] * _mm512_rsqrt14_ps(norm(z)) * rate[k] + (1 - rate[k]));
            };
        });
    }

    void cool(const Cooling &c) {
        constexpr int STRIDE = 6;  // So many steps share their settings.
        float hot_shape[BINS], cold_shape[BINS], true_shape[BINS], pull[BINS], calm_pull[BINS];
        for (int k = 0; k < BINS; k++) {
            true_shape[k] = weight(k, c) * (k % H ? 1 : 2);  // The transform counts the complex bins twice.
            hot_shape[k] = true_shape[k] * (k ? powf(1 + k, c.hot_tilt) : c.dc);
            cold_shape[k] = true_shape[k] * (k ? powf(1 + k, c.cold_tilt) : c.dc);
        }
        const int strides = fmaxf(2, c.steps * (1 - c.polish) / STRIDE + 0.5f);
        float relaxation = 1;
        memset(memory, 0, frames * BINS * sizeof(Complex));
        for (int i = 0; i < strides; i++) {
            const float time = (i + 0.5f) / strides;
            const float early = fminf(1, time / (1 - c.quench)), late = fmaxf(0, 1 - (1 - time) / c.quench);
            const float stiffness = late > 0 ? c.cold * powf(c.last / c.cold, late) : c.hot * powf(c.cold / c.hot, early);
            relaxation = mix(c.hot_relaxation, c.cold_relaxation, early);
            const float gain = 1 + mix(c.hot_reflection, c.cold_reflection, early) / relaxation;
            const float limit = 1 / mix(c.hot_softness, c.cold_softness, early);
            const float blend = fminf(1, 2 * late), calm = mix(c.calm, 1, late);
            for (int k = 0; k < BINS; k++) {
                const float s = stiffness * mix(mix(hot_shape[k], cold_shape[k], early), true_shape[k], blend);
                pull[k] = gain * relaxation * s / (1 + s);
                calm_pull[k] = gain * relaxation * s * calm / (1 + s * calm);
            }
            for (int j = 0; j < STRIDE; j++) step(pull, calm_pull, relaxation, gain, limit);
        }
        for (int i = 0; i < frames * H; i++) x[i] *= 1 / relaxation;
        for (int k = 0; k < BINS; k++) pull[k] = true_shape[k] * c.rate;
        for (int i = 0; i < c.steps * c.polish; i++) descend(pull, fminf(c.momentum, i / (i + 2.f)));
    }

    // Fills `cost`, and returns its sum. Diverged lanes get a huge but finite cost.
    Vec measure(const Cooling &c) {
        memset(cost, 0, frames * sizeof(Vec));
        sweep<N, false>(x, frames, [&](int t) {
            return [&c, m = magnitude + t * BINS, sum = cost + t](Complex current, int k) LAMBDA {
                const Vec error = _mm512_sqrt_ps(norm(current)) - m[k];
                *sum += error * error * (weight(k, c) * (k > H - 2 ? c.edge_cost : 1));
                return current;
            };
        });
        Vec total = {};
        for (int t = 0; t < frames; t++) total += cost[t] = _mm512_min_ps(cost[t], splat(1e20f));
        return total;
    }
};
