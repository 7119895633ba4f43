// Definitions that every kernel uses. source.py puts the constants and `real` before this text.

typedef long long integer;
#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); index++)
#define INLINE __device__ __forceinline__

constexpr int WARP_SIZE = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// A path table has one row for each path: its first row in the batch, its number of rows, and the
// index of its first cell in the planes that pack.cu fills.
enum { FIRST_ROW, ROW_COUNT, FIRST_CELL, TABLE_FIELDS };

template <typename T> INLINE T minimum(T a, T b) { return a < b ? a : b; }
template <typename T> INLINE T maximum(T a, T b) { return a > b ? a : b; }

INLINE double divide(double a, double b) { return a / b; }
INLINE float divide(float a, float b) { return __fdividef(a, b); }

INLINE integer get_warp_index() { return ((integer)blockIdx.x * blockDim.x + threadIdx.x) / WARP_SIZE; }
INLINE int get_lane_index() { return threadIdx.x % WARP_SIZE; }

template <typename T> INLINE T reduce_maximum(T value)
{
    UNROLLED(bit, 5) value = maximum(value, __shfl_xor_sync(ALL_LANES, value, 1 << bit));
    return value;
}

INLINE double reduce_sum(double value)
{
    UNROLLED(bit, 5) value += __shfl_xor_sync(ALL_LANES, value, 1 << bit);
    return value;
}

// Every path has a cell. With OVERLAP, cell 0 has weight 0 and only supplies its point to cell 1.
INLINE int count_cells(const integer *path)
{
    return maximum((int)path[ROW_COUNT] - 1 + OVERLAP, 1);
}
