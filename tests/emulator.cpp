// The CUDA built-ins that sksig's kernels use, for the CPU. Each lane of a warp is a coroutine,
// which yields at every shuffle. Lanes that wait for different shuffles abort the process.
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __forceinline__ inline

#define UNARY(name) \
    inline double name(double a) { return __builtin_##name(a); } \
    inline float name(float a) { return __builtin_##name##f(a); }
#define BINARY(name) \
    inline double name(double a, double b) { return __builtin_##name(a, b); } \
    inline float name(float a, float b) { return __builtin_##name##f(a, b); }
UNARY(exp) UNARY(exp2) UNARY(log) UNARY(sqrt) UNARY(fabs) BINARY(fmax) BINARY(fmin)
inline double ldexp(double a, int exponent) { return __builtin_ldexp(a, exponent); }
inline double rsqrt(double a) { return 1 / sqrt(a); }
inline float __fdividef(float a, float b) { return a * (1 / b); }
inline void atomicAdd(double *target, double value) { *target += value; }
template <typename T> T __ldg(const T *source) { return *source; }

static struct { unsigned x; } blockIdx, blockDim, threadIdx;

namespace emulator {
const int N_LANES = 32, STACK_BYTES = 1 << 16;
static jmp_buf scheduler, lanes[N_LANES];
static char stacks[N_LANES][STACK_BYTES];
static double exchanged[2][N_LANES];
static int lane, parity, finished_count;
static void (*run_thread)();

inline void yield()
{
    if (!_setjmp(lanes[lane])) _longjmp(scheduler, 1);
}

inline void run_lane()
{
    for (;;) {
        yield();
        run_thread();
        finished_count++;
    }
}

// Every value that the kernels shuffle fits a double exactly.
template <typename T> T shuffle(T value, int source)
{
    double *values = exchanged[parity];
    values[lane] = value;
    yield();
    return 0 <= source && source < N_LANES ? (T)values[source] : value;
}

// Warps and lanes run in reverse order, because no thread may rely on an earlier one.
inline void launch(long long n_blocks, long long n_threads, void (*function)())
{
    run_thread = function, blockDim.x = n_threads;
    for (lane = 0; lane < N_LANES; lane++) {
        static ucontext_t context;
        getcontext(&context);
        context.uc_stack = {stacks[lane], 0, STACK_BYTES};
        makecontext(&context, run_lane, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
    static long long first;
    for (first = n_blocks * n_threads - N_LANES; first >= 0; first -= N_LANES) {
        blockIdx.x = first / n_threads;
        for (finished_count = 0; finished_count == 0; parity ^= 1) {
            for (lane = N_LANES - 1; lane >= 0; lane--) {
                threadIdx.x = first % blockDim.x + lane;
                if (!_setjmp(scheduler)) _longjmp(lanes[lane], 1);
            }
        }
        if (finished_count != N_LANES) abort();
    }
}
}

template <typename T> T __shfl_up_sync(unsigned, T value, int delta) { return emulator::shuffle(value, emulator::lane - delta); }
template <typename T> T __shfl_down_sync(unsigned, T value, int delta) { return emulator::shuffle(value, emulator::lane + delta); }
template <typename T> T __shfl_xor_sync(unsigned, T value, int mask) { return emulator::shuffle(value, emulator::lane ^ mask); }
inline void __syncwarp() { emulator::yield(); }
