// Full-resolution distances for chosen pairs: float32 for DTW, and 16-bit fixed point for the others.
#include "simd.h"

namespace {
enum { DTW, ERP, MSM, TWE };
constexpr int ROWS = 8;      // rows of the table that are swept together
template <int kind> constexpr int UNIT = kind == ERP ? 32 : kind == MSM ? 40 : 50;  // fixed-point steps per 1.0
constexpr short FAR = 32000;

// Columns (first, last] are visited for the rows after `i`.
inline int first_column(int i, int band) { return i > band ? i - band : 0; }
inline int last_column(int i, int band) { return i + ROWS + band < LENGTH ? i + ROWS + band : LENGTH; }

// Non-negative floats are ordered like their bits, and integer minima issue on more ports.
inline F16 least(F16 a, F16 b) { return (F16)vmin((I16)a, (I16)b); }

F16 warp(const F16 *x, const F16 *y, int band) {
    static F16 row[LENGTH + 1] ALIGNED;
    const F16 far = F16{} + 1e30f;
    for (int j = 0; j <= LENGTH; j++) row[j] = j ? far : F16{};
    for (int i = 0; i < LENGTH; i += ROWS) {
        const int first = first_column(i, band), last = last_column(i, band);
        F16 left[ROWS], now[ROWS], corner = row[first];
        row[first] = far;
        UNROLL for (int r = 0; r < ROWS; r++) left[r] = far, now[r] = x[i + r + 1];
        for (int j = first + 1; j <= last; j++) {
            F16 up = row[j], diagonal = corner;
            corner = up;
            UNROLL for (int r = 0; r < ROWS; r++) {
                const F16 gap = now[r] - y[j];
                up = gap * gap + least(least(diagonal, left[r]), up);
                diagonal = left[r], left[r] = up;
            }
            row[j] = up;
        }
    }
    return _mm512_sqrt_ps(row[LENGTH]);
}

// What skipping sample i costs regardless of the other series. The table holds costs less these.
template <int kind> inline S32 skip_cost(const S32 *x, int i) {
    if (kind == ERP) return vabs(x[i]);
    if (kind == MSM) return S32{} + (short)UNIT<kind>;
    return vabs(x[i] - x[i - 1]) + (short)UNIT<kind>;
}

template <int kind> void edit(const S32 *x, const S32 *y, int band, float *out) {
    constexpr int R = kind == ERP ? ROWS : ROWS / 2;
    static S32 row[LENGTH + 1] ALIGNED, y_skip[LENGTH + 1] ALIGNED;
    static int32_t stiffness[2 * LENGTH + 1];
    // The table tends to fall from `start`, so `drift` is added in each row to keep it in range.
    const S32 zero = {}, far = zero + FAR, start = zero + (short)(kind == ERP ? 30000 : kind == MSM ? 0 : 10000);
    constexpr short drift = kind == ERP ? 0 : kind == MSM ? UNIT<kind> + 10 : UNIT<kind> - 10;
    float skipped[32] = {};
    for (int j = 1; j <= LENGTH; j++) {
        y_skip[j] = skip_cost<kind>(y, j);
        const S32 both = y_skip[j] + skip_cost<kind>(x, j);
        for (int lane = 0; lane < 32; lane++) skipped[lane] += both[lane];
    }
    for (int j = 0; j <= LENGTH; j++) row[j] = kind == ERP || !j ? start : far;
    for (int i = 0; i < LENGTH; i += R) {
        const int first = first_column(i, band), last = last_column(i, band);
        if (kind == TWE)  // dithered, so that rounding has no bias along a diagonal
            for (int j = first - R; j <= last; j++) {
                const float exact = 0.002f * UNIT<kind> * (fabsf(float(j - i - 1)) - 1);
                stiffness[j + R] = 0x10001 * (uint16_t)(int)floorf(exact + (i / R * 3 % 10 + 0.5f) / 10);
            }
        S32 left[R], now[R], x_skip[R], low[R], high[R], gap_left[R], corner = row[first];
        const S32 edge = kind == ERP && !first ? start : far;
        row[first] = edge;
        UNROLL for (int r = 0; r < R; r++) {
            left[r] = edge, now[r] = x[i + r + 1], x_skip[r] = skip_cost<kind>(x, i + r + 1);
            low[r] = vmin(now[r] - x[i + r], zero), high[r] = vmax(now[r] - x[i + r], zero);
            gap_left[r] = vabs(x[i + r] - y[first]);
        }
        for (int j = first + 1; j <= last; j++) {
            S32 up = row[j], diagonal = corner, gap_up = vabs(x[i] - y[j]);
            const S32 y_low = vmin(y[j - 1] - y[j], zero), y_high = vmax(y[j - 1] - y[j], zero);
            corner = up;
            UNROLL for (int r = 0; r < R; r++) {
                const S32 change = now[r] - y[j], gap = vabs(change);
                S32 side = left[r], match;
                if (kind == MSM) {
                    match = gap - (short)(2 * UNIT<kind>);
                    up += vabs(vmin(vmax(change, low[r]), high[r]));
                    side += vabs(vmin(vmax(change, y_low), y_high));
                } else {
                    match = gap - x_skip[r] - y_skip[j];
                }
                if (kind == TWE) {
                    match += gap_left[r] + (S32)(I16{} + stiffness[j - r + R]);
                    gap_left[r] = gap_up, gap_up = gap;
                }
                up = vmin(vmin(__builtin_elementwise_add_sat(diagonal, match), side), up);
                diagonal = left[r], left[r] = up;
            }
            row[j] = kind == ERP ? up : vmin(__builtin_elementwise_add_sat(up, zero + (short)(R * drift)), far);
        }
    }
    for (int lane = 0; lane < 32; lane++) {
        const float total = row[LENGTH][lane] - start[lane] - LENGTH * drift + skipped[lane];
        out[lane] = total / UNIT<kind> + (kind == TWE ? 0.002f * LENGTH : 0);
    }
}

// Interleave the series `chosen` into lanes, counting from 1.
void gather(const float *series, const int64_t *chosen, F16 *lanes) {
    for (int i = 0; i < LENGTH; i += 16) {
        F16 tile[16];
        UNROLL for (int k = 0; k < 16; k++) tile[k] = *(const F16 *)(series + chosen[k] * LENGTH + i);
        transpose(tile);
        memcpy(lanes + i + 1, tile, sizeof tile);
    }
}

void gather_fixed(float unit, const float *series, const int64_t *chosen, S32 *lanes) {
    static F16 half[LENGTH + 1] ALIGNED;
    for (int part = 0; part < 2; part++) {
        gather(series, chosen + 16 * part, half);
        for (int i = 1; i <= LENGTH; i++)
            _mm256_storeu_si256((__m256i *)(lanes + i) + part,
                                _mm512_cvtepi32_epi16(_mm512_cvtps_epi32(half[i] * unit)));
    }
}
}  // namespace

// `pairs` is a multiple of 32. Paths stay within about `band` samples of the diagonal.
extern "C" void exact(int kind, int band, const float *queries, const float *references, int pairs,
                      const int64_t *rows, const int64_t *columns, float *out) {
    static F16 x[LENGTH + 1] ALIGNED, y[LENGTH + 1] ALIGNED;
    static S32 a[LENGTH + 1] ALIGNED, b[LENGTH + 1] ALIGNED;
    for (int p = 0; p < pairs; p += kind == DTW ? 16 : 32) {
        if (kind == DTW) {
            gather(queries, rows + p, x), gather(references, columns + p, y);
            *(F16 *)(out + p) = warp(x, y, band);
        } else {
            const float unit = kind == ERP ? UNIT<ERP> : kind == MSM ? UNIT<MSM> : UNIT<TWE>;
            gather_fixed(unit, queries, rows + p, a), gather_fixed(unit, references, columns + p, b);
            (kind == ERP ? edit<ERP> : kind == MSM ? edit<MSM> : edit<TWE>)(a, b, band, out + p);
        }
    }
}
