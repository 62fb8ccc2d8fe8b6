// An evolutionary search for one segment, with a population of sixteen: mutate, cool, and splice in time.
#pragma once
#include <stdint.h>

#include "batch.h"

// Mirrored by `Evolution` in solver.py.
struct Evolution {
    float persistence;      // The search goes on for patience * error ^ persistence rounds.
    float known;            // So many of the lowest bins of the given signal start off all lanes.
    float kept;             // So many lanes are not mutated.
    float fresh;            // So many lanes start afresh in each round.
    float fresh_floor;      // They keep so many of the lowest bins.
    float coverage, span;   // The share of the frames that a mutation covers, and its mean length.
    float flip;             // The chance that the signal changes its sign across a mutation.
    float floor;            // A mutation leaves alone up to so many of the lowest bins.
    float seam, seam_range; // The lowest price of a mismatch at a splice, and the ratio of the highest to it.
    float seam_slope;       // Cosine component f of the mismatch counts with (1 + f) ^ -slope.
    float shake;            // A mutation moves a coefficient by this share of the way to a random phase.
    float aim;              // Mutations prefer frames by this power of their squared error.
    float harvest_steps;    // The last splice is followed by a run of this relative length,
    float harvest_heat;     // and of this stiffness.
};

// Sixteen xorshift generators.
struct Random {
    using Bits = uint32_t __attribute__((vector_size(64)));
    Bits state;
    explicit Random(uint32_t seed) {
        for (int l = 0; l < LANES; l++) state[l] = (seed = seed * 747796405u + 2891336453u) | 1;
    }
    INLINE Vec uniform() {
        state ^= state << 13, state ^= state >> 17, state ^= state << 5;
        return __builtin_convertvector(state >> 8, Vec) * 0x1p-24f;
    }
};

INLINE __mmask16 less(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE int lane_of(Vec values, float value) { return __builtin_ctz(_mm512_cmp_ps_mask(values, splat(value), _CMP_EQ_OQ) | 0x8000); }
constexpr Vec LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

template <int N> struct Search {
    static constexpr int H = N / 2, BINS = H + 1, FEATURES = H < 24 ? H : 24, MAX_ROUNDS = 150;
    Batch<N, float> &batch;
    const Cooling &cooling;
    const Evolution &evolution;
    Random random;
    float best_cost[MAX_FRAMES];  // Each frame's squared error in the best signal so far.
    float basis[FEATURES][H];  // Weighted cosines, in which the two sides of a splice are compared.

    Search(Batch<N, float> &batch, const Cooling &cooling, const Evolution &evolution, uint32_t seed)
        : batch(batch), cooling(cooling), evolution(evolution), random(seed) {
        for (int f = 0; f < FEATURES; f++)
            for (int i = 0; i < H; i++)
                basis[f][i] = sin(PI * i / H) * cos(PI * f * i / H) * pow(1 + f, -evolution.seam_slope);
    }

    // How likely each frame is to be mutated, with a mean of 1: more so where the best signal fits badly.
    void rate_frames(float *appeal) const {
        const int frames = batch.frames;
        float sum = 0;
        for (int t = 0; t < frames; t++) {
            const float around = best_cost[(t + frames - 1) % frames] + 2 * best_cost[t] + best_cost[(t + 1) % frames];
            sum += appeal[t] = powf(around + 1e-12f, evolution.aim);
        }
        for (int t = 0; t < frames; t++) appeal[t] *= frames / sum;
    }

    // Draws new phases in random stretches of the `changed` lanes, and everywhere from bin `known` up in the `fresh` ones.
    void mutate(__mmask16 changed, __mmask16 fresh, float known) {
        const int frames = batch.frames, start = random.uniform()[0] * frames;
        const float leave = 1 / evolution.span, enter = leave * evolution.coverage / (1 - evolution.coverage);
        Vec from[MAX_FRAMES], sign[MAX_FRAMES], side = splat(1), floor = random.uniform() * evolution.floor - 1;
        float appeal[MAX_FRAMES];
        rate_frames(appeal);
        __mmask16 inside = less(random.uniform(), splat(evolution.coverage));
        for (int i = 0; i < frames; i++) {
            const int t = (start + i) % frames;
            const Vec chance = choose(inside, splat(leave / sqrtf(appeal[t])), splat(enter * appeal[(t + 1) % frames]));
            const __mmask16 toggle = less(random.uniform(), chance);
            side = choose(changed & toggle & inside & less(random.uniform(), splat(evolution.flip)), -side, side);
            inside ^= toggle;
            from[t] = choose(fresh, splat(known - 0.5f), choose(inside & changed, floor, splat(N)));
            sign[t] = side;
            batch.stirred[t] = fresh | (inside & changed);
        }
        const Vec shake = choose(fresh, splat(1), splat(evolution.shake));
        sweep<N, true>(batch.x, frames, [&](int t) {
            return [&, t, m = batch.magnitude + t * BINS](Complex current, int k) LAMBDA {
                Complex drawn{random.uniform() - 0.5f, k % H ? random.uniform() - 0.5f : splat(0)};
                drawn = drawn * (m[k] * _mm512_rsqrt14_ps(norm(drawn)));
                const __mmask16 redraw = less(from[t], splat(k));
                return (current + (drawn - current) * choose(redraw, shake, splat(0))) * sign[t];
            };
        });
    }

    // Replaces each lane by the cheapest ring of signed pieces of all lanes (Viterbi), each with its own price of a seam.
    // State s stands for lane s % 16, negated if s >= 16. Frames t - 1 and t share block t, where a seam is cross-faded.
    void splice(int best_lane) {
        constexpr int STATES = 2 * LANES;
        static Vec mismatch[MAX_FRAMES][LANES][2], path[MAX_FRAMES + 1][STATES];
        const int frames = batch.frames, start = random.uniform()[0] * frames;
        Vec price, anchor = choose(less(LANE, splat(evolution.kept)), splat(best_lane), _mm512_floor_ps(random.uniform() * LANES));
        const Vec draw = random.uniform();
        for (int l = 0; l < LANES; l++) price[l] = evolution.seam * powf(evolution.seam_range, draw[l]);
        for (int s = 0; s < STATES; s++)
            path[0][s] = choose(_mm512_cmp_ps_mask(anchor, splat(s), _CMP_EQ_OQ), splat(0), splat(1e30f));
        for (int i = 0; i < frames; i++) {
            const int t = (start + i) % frames;
            Vec feature[FEATURES] = {};
            for (int f = 0; f < FEATURES; f++)
                for (int j = 0; j < H; j++) feature[f] += basis[f][j] * batch.x[t * H + j];
            for (int b = 0; b < LANES; b++) {
                Vec same = {}, opposite = {};
                for (int f = 0; f < FEATURES; f++) {
                    const Vec difference = feature[f] - feature[f][b], sum = feature[f] + feature[f][b];
                    same += difference * difference, opposite += sum * sum;
                }
                mismatch[i][b][0] = same, mismatch[i][b][1] = opposite;
            }
            Vec next[STATES];
            for (int s = 0; s < STATES; s++) next[s] = splat(1e30f);
            for (int a = 0; a < LANES; a++) {
                const Vec plus = path[i][a], minus = path[i][a + LANES];
                const float *gap = (const float *)mismatch[i][a];
                UNROLL for (int s = 0; s < STATES; s++)
                    next[s] = _mm512_min_ps(next[s], _mm512_min_ps(plus + price * gap[s], minus + price * gap[s ^ LANES]));
            }
            for (int s = 0; s < STATES; s++) path[i + 1][s] = next[s] + batch.cost[t][s % LANES];
        }
        __m512i state = _mm512_cvtps_epi32(anchor);
        for (int i = frames - 1; i >= 0; i--) {
            Vec cheapest = splat(1e38f);
            __m512i previous = state;
            for (int s = 0; s < STATES; s++) {
                const Vec *gap = mismatch[i][s % LANES];
                const Vec total = path[i][s] + price * _mm512_permutex2var_ps(gap[s / LANES], state, gap[1 - s / LANES]);
                previous = _mm512_mask_set1_epi32(previous, less(total, cheapest), s);
                cheapest = _mm512_min_ps(total, cheapest);
            }
            Vec *block = batch.x + (start + i) % frames * H;
            for (int j = 0; j < H; j++) {
                const float rise = WINDOWS<N>.analysis[j] * WINDOWS<N>.synthesis[j] * 2 * N;
                block[j] = rise * _mm512_permutex2var_ps(block[j], state, -block[j]) +
                           (1 - rise) * _mm512_permutex2var_ps(block[j], previous, -block[j]);
            }
            state = previous;
        }
    }

    // Makes `signal` the best one so far, with squared error `best`, and returns the lane that holds it.
    // If no lane improves on it, it replaces the worst one.
    int select(float *signal, float &best) {
        const int frames = batch.frames, length = frames * H;
        const Vec total = batch.measure(cooling);
        const float lowest = _mm512_reduce_min_ps(total);
        const int lane = lane_of(total, lowest < best ? lowest : _mm512_reduce_max_ps(total));
        if (lowest < best) {
            best = lowest;
            for (int i = 0; i < length; i++) signal[i] = batch.x[i][lane];
            for (int t = 0; t < frames; t++) best_cost[t] = batch.cost[t][lane];
        } else {
            for (int i = 0; i < length; i++) batch.x[i] = choose(1 << lane, splat(signal[i]), batch.x[i]);
            for (int t = 0; t < frames; t++) batch.cost[t][lane] = best_cost[t];
        }
        return lane;
    }

    // Improves `signal`, and reports its squared error. Returns the number of rounds.
    int run(const float *magnitudes, float *signal, float patience, float &best) {
        const int frames = batch.frames;
        memcpy(batch.magnitude, magnitudes, frames * BINS * sizeof(float));
        for (int i = 0; i < frames * H; i++) batch.x[i] = splat(signal[i]);
        for (int t = 0; t < frames; t++) best_cost[t] = 1;
        best = INFINITY;
        const __mmask16 changed = ~less(LANE, splat(evolution.kept));
        const __mmask16 fresh = less(splat(LANES - 0.5f - evolution.fresh), LANE);
        mutate(0, 0xffff, evolution.known);
        int rounds = 0;
        while (true) {
            batch.cool(cooling);
            splice(select(signal, best));
            if (++rounds == MAX_ROUNDS || rounds + 0.5f >= patience * powf(best, evolution.persistence / 2)) break;
            mutate(changed, fresh, evolution.fresh_floor);
        }
        Cooling gentle = cooling;
        gentle.steps *= evolution.harvest_steps, gentle.hot = gentle.cold = evolution.harvest_heat;
        gentle.polish = 0.3f, gentle.calm = 1;
        batch.cool(gentle);
        select(signal, best);
        return rounds;
    }
};
