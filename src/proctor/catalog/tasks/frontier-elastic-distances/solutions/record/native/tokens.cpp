// Cuts each series into segments and describes each by FEATURES numbers.
#include "simd.h"

namespace {
constexpr int FEATURES = 48;
constexpr int PIECES = 256;  // bottom-up merging starts from this many

// Merge neighbours by Ward's criterion, plus `evenness` times the same criterion for time, then polish the cuts.
void segment(const float *sums, int count, float evenness, int *cuts) {
    constexpr int STEP = LENGTH / PIECES, NEVER = 0x7fffffff;
    int32_t keys[PIECES] ALIGNED;
    int before[PIECES + 1], after[PIECES + 1];
    auto price = [&](int cut) {
        if (cut == 0 || cut == PIECES) return;
        const int a = before[cut] * STEP, b = cut * STEP, c = after[cut] * STEP;
        const float n = b - a, m = c - b, gap = (sums[b] - sums[a]) * m - (sums[c] - sums[b]) * n;
        const float cost = gap * gap / (n * m * (n + m)) + evenness * n * m * (n + m) / 8192;
        keys[cut] = (__builtin_bit_cast(int32_t, cost) & ~(PIECES - 1)) | cut;
    };
    for (int k = 0; k <= PIECES; k++) before[k] = k - 1, after[k] = k + 1;
    keys[0] = NEVER;
    for (int k = 1; k < PIECES; k++) price(k);
    for (int left = PIECES; left > count; left--) {
        int32_t best = NEVER;
        for (int k = 0; k < PIECES; k++) best = vmin(best, keys[k]);
        const int cut = best & (PIECES - 1), a = before[cut], c = after[cut];
        keys[cut] = NEVER, after[a] = c, before[c] = a;
        price(a), price(c);
    }
    for (int k = 0, cut = 0; k <= count; k++, cut = after[vmin(cut, PIECES)]) cuts[k] = cut * STEP;
    for (int k = 1; k < count; k++) {
        const int a = cuts[k - 1], c = cuts[k + 1];
        float best = -1;
        for (int b = vmax(a + 1, cuts[k] - 3), last = vmin(c - 1, cuts[k] + 3); b <= last; b++) {
            const float n = b - a, m = c - b, gap = (sums[b] - sums[a]) * m - (sums[c] - sums[b]) * n;
            const float gain = gap * gap / (n * m);
            cuts[k] = gain > best ? b : cuts[k], best = vmax(best, gain);
        }
    }
}

// Samples [a, b) of x, which is padded in front: their shape, their distribution, and scalar summaries.
void describe(const float *x, const float *sums, int a, int b, float typical, float *out) {
    const F16 places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const F16 levels = {-2.5, -1.8, -1.3, -1, -.75, -.5, -.25, 0, .25, .5, .8, 1.2, 1.7, 2.3, 3, 4};
    const float n = b - a, mean = (sums[b] - sums[a]) / n;
    auto integral = [&](F16 at) {
        const I16 whole = __builtin_convertvector(at, I16);
        const F16 part = at - __builtin_convertvector(whole, F16);
        return (F16)_mm512_i32gather_ps(whole, sums, 4) + part * (F16)_mm512_i32gather_ps(whole, x, 4);
    };
    const F16 edges = integral((float)a + (places + 1) * (n / 16));
    const F16 starts = (F16)_mm512_alignr_epi32((I16)edges, (I16)(F16{} + sums[a]), 15);
    *(F16 *)out = (edges - starts) * (16 / n) - mean;
    F16 beyond = {};
    const F16 sides = _mm512_mask_blend_ps(0x7f, F16{} + 1, F16{} - 1);
    float low = x[a], high = x[a], spread = 0, rough = 0, rough2 = 0, rough4 = 0, rise = 0, fall = 0;
    for (int i = a; i < b; i++) {
        const float v = x[i];
        beyond += vmax((v - levels) * sides, F16{});
        low = vmin(low, v), high = vmax(high, v);
        rise = vmax(rise, v - low), fall = vmax(fall, high - v);
        spread += (v - mean) * (v - mean);
        rough += fabsf(v - x[i - 1]), rough2 += fabsf(v - x[i - 2]), rough4 += fabsf(v - x[i - 4]);
    }
    *(F16 *)(out + 16) = beyond / typical;
    *(F16 *)(out + 32) = F16{mean, low, high, sqrtf(spread / n), spread / typical, rough / typical, rough2 / typical,
                             rough4 / typical, rise, fall, n / typical, sqrtf(n / typical), (a + b) / (float)LENGTH - 1,
                             x[b - 1], mean * mean * n / typical, float(b == LENGTH) - float(a == 0)};
}
}  // namespace

// out has shape (count, segments + 1, FEATURES); token 0 stands for the start. A negative `evenness` cuts evenly.
extern "C" void tokenize(const float *series, int count, int segments, float evenness, float *out) {
    float padded[LENGTH + 5] = {}, sums[LENGTH + 1] = {}, *x = padded + 4;
    int cuts[PIECES + 1];
    for (int s = 0; s < count; s++) {
        memcpy(x, series + (int64_t)s * LENGTH, sizeof(float) * LENGTH);
        for (int i = 0; i < 4; i++) padded[i] = x[0];
        for (int i = 0; i < LENGTH; i++) sums[i + 1] = sums[i] + x[i];
        if (evenness >= 0) segment(sums, segments, evenness, cuts);
        else for (int k = 0; k <= segments; k++) cuts[k] = k < segments ? k * (LENGTH / segments) : LENGTH;
        for (int k = 0; k <= segments; k++, out += FEATURES)
            describe(x, sums, k ? cuts[k - 1] : 0, k ? cuts[k] : 1, (float)LENGTH / segments, out);
    }
}
