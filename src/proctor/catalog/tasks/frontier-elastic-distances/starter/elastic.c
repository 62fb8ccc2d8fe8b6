/* Exact elastic distances between series of equal length, for LANES pairs at once. */

#include <stdint.h>
#include <stdlib.h>

#define LANES 32
#define FAR 1e30f
#define MSM_COST 1.0f
#define TWE_STIFFNESS 0.001f
#define TWE_PENALTY 1.0f

enum { DTW, ERP, MSM, TWE };

typedef float Lanes __attribute__((vector_size(4 * LANES)));

#define MIN __builtin_elementwise_minnum
#define MAX __builtin_elementwise_maxnum
#define ABS __builtin_elementwise_abs

/* MSM's cost of a split or merge that makes `value` beside `a` and `b`. */
#define SPLIT(value, a, b) (MSM_COST + MAX(MAX(value - MAX(a, b), MIN(a, b) - value), zero))

/* x and y count from 1, with 0 before them. The distance, squared for DTW, ends in row[length]. */
static inline __attribute__((always_inline)) void align(int kind, int length, const Lanes *x, const Lanes *y,
                                                        Lanes *row) {
    const Lanes zero = {0};
    row[0] = zero;
    for (int j = 1; j <= length; j++) row[j] = kind == ERP ? row[j - 1] + ABS(y[j]) : zero + FAR;
    for (int i = 1; i <= length; i++) {
        const Lanes now = x[i], before = x[i - 1];
        Lanes corner = row[0], left = kind == ERP ? corner + ABS(now) : zero + FAR;
        row[0] = left;
        for (int j = 1; j <= length; j++) {
            const Lanes up = row[j], gap = ABS(now - y[j]);
            if (kind == DTW) {
                left = gap * gap + MIN(MIN(corner, up), left);
            } else if (kind == ERP) {
                left = MIN(MIN(corner + gap, up + ABS(now)), left + ABS(y[j]));
            } else if (kind == MSM) {
                left = MIN(MIN(corner + gap, up + SPLIT(now, before, y[j])), left + SPLIT(y[j], now, y[j - 1]));
            } else {
                const float skip = TWE_STIFFNESS + TWE_PENALTY;
                const Lanes match = gap + ABS(before - y[j - 1]) + 2 * TWE_STIFFNESS * (float)abs(i - j);
                left = MIN(MIN(corner + match, up + (ABS(now - before) + skip)), left + (ABS(y[j] - y[j - 1]) + skip));
            }
            row[j] = left;
            corner = up;
        }
    }
}

/* out[p] is the distance between the series queries[rows[p]] and references[columns[p]]. */
void distances(int kind, int length, const float *queries, const float *references, int64_t pairs, const int64_t *rows,
               const int64_t *columns, float *out) {
    Lanes x[length + 1], y[length + 1], row[length + 1];
    x[0] = y[0] = (Lanes){0};
    for (int64_t first = 0; first < pairs; first += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t pair = first + lane < pairs ? first + lane : first;
            const float *query = queries + rows[pair] * length, *reference = references + columns[pair] * length;
            for (int i = 0; i < length; i++) {
                ((float *)&x[i + 1])[lane] = query[i];
                ((float *)&y[i + 1])[lane] = reference[i];
            }
        }
        switch (kind) {
        case DTW: align(DTW, length, x, y, row); break;
        case ERP: align(ERP, length, x, y, row); break;
        case MSM: align(MSM, length, x, y, row); break;
        default: align(TWE, length, x, y, row);
        }
        for (int lane = 0; lane < LANES && first + lane < pairs; lane++)
            out[first + lane] = kind == DTW ? __builtin_sqrtf(row[length][lane]) : row[length][lane];
    }
}
