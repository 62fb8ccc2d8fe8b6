// The library's entry points. Arrays are C-ordered floats; `signals` is improved in place.
#include "search.h"

namespace {

struct Problem {
    const float *magnitudes;  // (count, frames, N / 2 + 1)
    float *signals;           // (count, frames * N / 2)
    float *errors;            // (count,)
    int count, frames;
};

template <int N, class Magnitude> Batch<N, Magnitude> &workspace(int frames) {
    static Batch<N, Magnitude> batch;
    batch.frames = frames;
    return batch;
}

template <int N> int evolve_all(Problem p, const Cooling &cooling, const Evolution &evolution, const float *patience, int seed) {
    Search<N> search(workspace<N, float>(p.frames), cooling, evolution, seed);
    const int size = p.frames * (N / 2 + 1), length = p.frames * N / 2;
    int rounds = 0;
    for (int s = 0; s < p.count; s++)
        rounds += search.run(p.magnitudes + s * size, p.signals + s * length, patience[s], p.errors[s]);
    return rounds;
}

template <int N> void anneal_all(Problem p, const Cooling &cooling) {
    Batch<N, Vec> &batch = workspace<N, Vec>(p.frames);
    const int size = p.frames * (N / 2 + 1), length = p.frames * N / 2;
    memset(batch.stirred, 0xff, sizeof batch.stirred);
    for (int first = 0; first < p.count; first += LANES) {
        for (int l = 0; l < LANES; l++) {
            const int s = (first + l) % p.count;
            for (int i = 0; i < size; i++) batch.magnitude[i][l] = p.magnitudes[s * size + i];
            for (int i = 0; i < length; i++) batch.x[i][l] = p.signals[s * length + i];
        }
        batch.cool(cooling);
        const Vec total = batch.measure(cooling);
        for (int l = 0; l < LANES && first + l < p.count; l++) {
            for (int i = 0; i < length; i++) p.signals[(first + l) * length + i] = batch.x[i][l];
            p.errors[first + l] = total[l];
        }
    }
}

// Calls action<frame>(), with denormal numbers flushed to zero.
template <int N = 8, class Action> void dispatch(int frame, Action action) {
    if (frame == N) {
        const unsigned control = _mm_getcsr();
        _mm_setcsr(control | 0x8040);
        action.template operator()<N>();
        _mm_setcsr(control);
    } else if constexpr (N < 256) {
        dispatch<2 * N>(frame, action);
    }
}

}  // namespace

// Returns the number of rounds that it took.
extern "C" int evolve(const float *magnitudes, float *signals, float *errors, int count, int frames, int frame,
                       const Cooling *cooling, const Evolution *evolution, const float *patience, int seed) {
    int rounds = 0;
    dispatch(frame, [&]<int N>() {
        rounds = evolve_all<N>({magnitudes, signals, errors, count, frames}, *cooling, *evolution, patience, seed);
    });
    return rounds;
}

extern "C" void anneal(const float *magnitudes, float *signals, float *errors, int count, int frames, int frame,
                       const Cooling *cooling) {
    dispatch(frame, [&]<int N>() { anneal_all<N>({magnitudes, signals, errors, count, frames}, *cooling); });
}
