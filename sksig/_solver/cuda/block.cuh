// The forward and adjoint sweeps of one block of cells.
//
// A group of adjacent lanes shares one pair of paths. Each lane keeps a panel of PANEL columns in
// registers, and runs one row behind the lane on its left, whose right edge it receives by a
// shuffle. Cells beyond the end of a path have weight 0, and pass their edges on unchanged.

// A row's edge: the solution at its lower corner, its moments, the static kernel's difference along
// it, and its power-of-two exponent.
constexpr int ROW_MOMENTS = 1, ROW_DIFFERENCE = ROW_MOMENTS + MOMENTS;
constexpr int ROW_EXPONENT = ROW_DIFFERENCE + OVERLAP, ROW_SIZE = ROW_EXPONENT + RESCALE;
// A panel's edge: the moments of each column, the static kernel at each column, and its exponent.
constexpr int PANEL_VALUES = PANEL * MOMENTS, PANEL_EXPONENT = PANEL_VALUES + PANEL * OVERLAP;
constexpr int PANEL_SIZE = PANEL_EXPONENT + RESCALE;
// A lane's record of one row: the inputs of its cells, their coefficients, the profile's
// derivatives, and the exponent. The adjoint sweep replaces the coefficients by the metric's adjoints.
constexpr int TAPE_BOTTOM = 1 + MOMENTS, TAPE_COEFFICIENTS = TAPE_BOTTOM + PANEL * MOMENTS;
constexpr int TAPE_DERIVATIVES = TAPE_COEFFICIENTS + PANEL;
constexpr int TAPE_EXPONENT = TAPE_DERIVATIVES + PANEL * !LINEAR, TAPE_SIZE = TAPE_EXPONENT + RESCALE;

struct alignas(sizeof(real) * PANEL > 16 ? 16 : sizeof(real) * PANEL) PanelVector { real at[PANEL]; };

// One lane's part of a block.
struct Block {
    const real *x, *y;  // plane 0, at the first cell of x and at this lane's panel of y
    integer x_plane_size, y_plane_size;
    int n_channels, x_cells;
    real gamma;
    int first_row, n_rows, first_column;
    int member, group_size;  // the lane's index in its group, and the number of lanes there
    bool in_group, has_columns;
    real *tape;  // [time step, TAPE_SIZE, lane], at this lane

    INLINE int count_time_steps() const { return n_rows + group_size - 1; }
    INLINE bool is_active(int row) const { return in_group && 0 <= row && row < n_rows; }
    INLINE bool is_last() const { return member == group_size - 1; }
    INLINE int get_cell(int row) const { return minimum(first_row + row, x_cells - 1); }
    INLINE real load_x(int plane, int row) const { return __ldg(x + plane * x_plane_size + get_cell(row)); }
    INLINE real load_x_weight(int row) const { return first_row + row < x_cells ? load_x(0, row) : real(0); }
    INLINE PanelVector load_y(int plane) const { return *(const PanelVector *)(y + plane * y_plane_size); }
    INLINE real *get_record(int step) const { return tape + step * (TAPE_SIZE * WARP_SIZE); }

    INLINE PanelVector load_y_weights() const
    {
        PanelVector weights = load_y(0);
        UNROLLED(j, PANEL) weights.at[j] = has_columns ? weights.at[j] : real(0);
        return weights;
    }
};

INLINE real get_upper_corner(const real *row_edge) { return row_edge[0] + row_edge[ROW_MOMENTS]; }
INLINE int get_exponent(const real *row_edge) { return RESCALE ? row_edge[ROW_SIZE - 1] : 0; }

template <int size> INLINE void copy_edge(const real *source, real *target)
{
    UNROLLED(k, size) target[k] = source[k];
}

// Multiply the solution's entries in an edge by a power of 2.
template <int size> INLINE void scale_edge(real *edge, int exponent)
{
    if (exponent == 0) return;
    const real factor = ldexp(1.0, exponent);
    UNROLLED(k, size) edge[k] *= factor;
}

// Bring the two edges that meet to one exponent, at which neither exceeds 2^RESCALE_BITS.
INLINE void rescale_edges(real *left, real *bottom)
{
#if RESCALE
    const double limit = ldexp(1.0, RESCALE_BITS);
    double largest = 0.0;
    UNROLLED(j, PANEL) largest = fmax(largest, fabs(bottom[j * MOMENTS]));
    const bool left_is_large = fabs(left[0]) + fabs(left[ROW_MOMENTS]) > limit;
    const double exponent = fmax(
        bottom[PANEL_EXPONENT] + (largest > limit) * RESCALE_BITS,
        left[ROW_EXPONENT] + left_is_large * RESCALE_BITS);
    scale_edge<ROW_DIFFERENCE>(left, left[ROW_EXPONENT] - exponent);
    scale_edge<PANEL_VALUES>(bottom, bottom[PANEL_EXPONENT] - exponent);
    left[ROW_EXPONENT] = bottom[PANEL_EXPONENT] = exponent;
#endif
}

// Bring two adjoint edges to the units that are dual to a recorded row's exponent.
INLINE void rescale_adjoint_edges(real *right, real *top, const real *record)
{
#if RESCALE
    const double exponent = record[TAPE_EXPONENT * WARP_SIZE];
    scale_edge<ROW_DIFFERENCE>(right, exponent - right[ROW_EXPONENT]);
    scale_edge<PANEL_VALUES>(top, exponent - top[PANEL_EXPONENT]);
    right[ROW_EXPONENT] = top[PANEL_EXPONENT] = exponent;
#endif
}

INLINE void add_metrics(real a, const PanelVector &b, real *metrics)
{
    UNROLLED(j, PANEL) metrics[j] += DISTANCE ? (a - b.at[j]) * (a - b.at[j]) : a * b.at[j];
}

// Advance `bottom` to the top of the block. The group's last lane ends with the last row's edge in
// `left`. A null left_edges is the boundary of the grid, and a null right_edges is not stored.
template <bool taped, typename Callback>
INLINE void sweep_forward(
    const Block &block, const real *left_edges, real *right_edges, real *bottom, real *left, Callback store_prefix)
{
    const PanelVector y_weights = block.load_y_weights();
    PanelVector first_channels[PADDING];
    if (!WIDE) UNROLLED(c, PADDING) first_channels[c] = block.load_y(1 + c);

    _Pragma("unroll 1") for (int step = 0; step < block.count_time_steps(); step++) {
        UNROLLED(k, ROW_SIZE) left[k] = __shfl_up_sync(ALL_LANES, left[k], 1);
        const int row = step - block.member;
        if (!block.is_active(row)) continue;
        if (block.member == 0) {
            UNROLLED(k, ROW_SIZE) left[k] = k == 0;
            if (left_edges) copy_edge<ROW_SIZE>(left_edges + row * ROW_SIZE, left);
        }
        rescale_edges(left, bottom);

        real metrics[PANEL] = {};
        if (WIDE) {
            _Pragma("unroll 1") for (int first = 1; first <= block.n_channels; first += PADDING)
                UNROLLED(c, PADDING) add_metrics(block.load_x(first + c, row), block.load_y(first + c), metrics);
        } else {
            UNROLLED(c, PADDING) add_metrics(block.load_x(1 + c, row), first_channels[c], metrics);
        }

        real *record = block.get_record(step);
        if (taped) {
            UNROLLED(k, 1 + MOMENTS) record[k * WARP_SIZE] = left[k];
            UNROLLED(k, PANEL_VALUES) record[(TAPE_BOTTOM + k) * WARP_SIZE] = bottom[k];
            if (RESCALE) record[TAPE_EXPONENT * WARP_SIZE] = get_exponent(left);
        }
        const real x_weight = block.load_x_weight(row);
        real prefix_value = 0;
        UNROLLED(j, PANEL) {
            real coefficient = evaluate_profile(metrics[j], block.gamma);
#if OVERLAP
            const real difference = coefficient - bottom[PANEL_VALUES + j];
            bottom[PANEL_VALUES + j] = coefficient;
            coefficient = difference - left[ROW_DIFFERENCE];
            left[ROW_DIFFERENCE] = difference;
#endif
            coefficient *= x_weight * y_weights.at[j];
            if (taped) record[(TAPE_COEFFICIENTS + j) * WARP_SIZE] = coefficient;
            if (taped && !LINEAR)
                record[(TAPE_DERIVATIVES + j) * WARP_SIZE] = differentiate_profile(metrics[j], block.gamma);
            advance_cell(coefficient, left, bottom + j * MOMENTS);
            if (PREFIXES && block.first_row + row == block.first_column + j)
                prefix_value = get_upper_corner(left);
        }
        if (PREFIXES && (unsigned)(block.first_row + row - block.first_column) < PANEL)
            store_prefix(block.first_row + row, prefix_value, get_exponent(left));
        if (right_edges && block.is_last()) copy_edge<ROW_SIZE>(left, right_edges + row * ROW_SIZE);
    }
}

#if ADJOINT
// Carry the adjoint `top` to the bottom of the taped block, and leave the metric's adjoints on the
// tape. The adjoints of the row edges are updated in place. At the grid's right boundary they are 0.
INLINE void sweep_backward(
    const Block &block, real *row_edges, bool has_right, bool has_left, real *top, int boundary_exponent)
{
    const PanelVector y_weights = block.load_y_weights();
    real right[ROW_SIZE] = {};

    _Pragma("unroll 1") for (int step = block.count_time_steps() - 1; step >= 0; step--) {
        UNROLLED(k, ROW_SIZE) right[k] = __shfl_down_sync(ALL_LANES, right[k], 1);
        const int row = step - block.member;
        if (!block.is_active(row)) continue;
        if (block.is_last()) {
            UNROLLED(k, ROW_SIZE) right[k] = k == ROW_EXPONENT ? boundary_exponent : 0;
            if (has_right) copy_edge<ROW_SIZE>(row_edges + row * ROW_SIZE, right);
        }
        real *record = block.get_record(step);
        rescale_adjoint_edges(right, top, record);

        // Only the first cell's left edge is recorded. The others are computed again.
        real coefficients[PANEL], derivatives[PANEL], bottoms[PANEL_VALUES], lefts[PANEL][1 + MOMENTS];
        UNROLLED(j, PANEL) {
            coefficients[j] = record[(TAPE_COEFFICIENTS + j) * WARP_SIZE];
            derivatives[j] = LINEAR ? real(1) : record[(TAPE_DERIVATIVES + j) * WARP_SIZE];
        }
        UNROLLED(k, PANEL_VALUES) bottoms[k] = record[(TAPE_BOTTOM + k) * WARP_SIZE];
        UNROLLED(k, 1 + MOMENTS) lefts[0][k] = record[k * WARP_SIZE];
        UNROLLED(j, PANEL - 1) {
            real unused_top[MOMENTS];
            copy_edge<MOMENTS>(bottoms + j * MOMENTS, unused_top);
            copy_edge<1 + MOMENTS>(lefts[j], lefts[j + 1]);
            advance_cell(coefficients[j], lefts[j + 1], unused_top);
        }

        const real x_weight = block.load_x_weight(row);
        UNROLLED(reversed, PANEL) {
            const int j = PANEL - 1 - reversed;
            real adjoint = transpose_cell(coefficients[j], lefts[j], bottoms + j * MOMENTS, right, top + j * MOMENTS);
            adjoint *= x_weight * y_weights.at[j];
#if OVERLAP
            const real difference = right[ROW_DIFFERENCE] + adjoint;
            right[ROW_DIFFERENCE] = -adjoint;
            adjoint = difference + top[PANEL_VALUES + j];
            top[PANEL_VALUES + j] = -difference;
#endif
            record[(TAPE_COEFFICIENTS + j) * WARP_SIZE] = adjoint * derivatives[j];
        }
        if (has_left && block.member == 0) copy_edge<ROW_SIZE>(right, row_edges + row * ROW_SIZE);
    }
}

// Multiply the metric's adjoints by the points, and add the products to the gradients that are not
// null. A row's sum passes along the group, so that only its last lane writes to memory.
INLINE void accumulate_gradients(const Block &block, double *x_gradient, double *y_gradient)
{
    constexpr double factor = DISTANCE ? 2.0 : 1.0;
    _Pragma("unroll 1") for (int first = 0; first < block.n_channels; first += PADDING) {
        PanelVector y[PADDING];
        UNROLLED(c, PADDING) y[c] = block.load_y(1 + first + c);
        real x_sums[PADDING] = {}, y_sums[PADDING][PANEL] = {};

        _Pragma("unroll 1") for (int step = 0; step < block.count_time_steps(); step++) {
            UNROLLED(c, PADDING) x_sums[c] = __shfl_up_sync(ALL_LANES, x_sums[c], 1);
            const int row = step - block.member;
            if (!block.is_active(row)) continue;
            real adjoints[PANEL];
            UNROLLED(j, PANEL) adjoints[j] = block.get_record(step)[(TAPE_COEFFICIENTS + j) * WARP_SIZE];
            UNROLLED(c, PADDING) {
                const real x = block.load_x(1 + first + c, row);
                if (block.member == 0) x_sums[c] = 0;
                UNROLLED(j, PANEL) {
                    x_sums[c] += adjoints[j] * (DISTANCE ? x - y[c].at[j] : y[c].at[j]);
                    y_sums[c][j] += adjoints[j] * (DISTANCE ? y[c].at[j] - x : x);
                }
            }
            if (x_gradient && block.is_last() && block.first_row + row < block.x_cells)
                UNROLLED(c, PADDING) if (first + c < block.n_channels)
                    atomicAdd(x_gradient + (first + c) * block.x_plane_size + block.get_cell(row), factor * x_sums[c]);
        }
        if (y_gradient && block.in_group && block.has_columns)
            UNROLLED(c, PADDING) if (first + c < block.n_channels)
                UNROLLED(j, PANEL) atomicAdd(y_gradient + (first + c) * block.y_plane_size + j, factor * y_sums[c][j]);
    }
}
#endif
