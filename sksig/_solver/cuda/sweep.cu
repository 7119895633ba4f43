// Solve pairs of paths and, with ADJOINT, differentiate a weighted sum of their kernels.
//
// A pair's grid is cut into blocks of band_height rows by group_size panels, which are solved one
// anti-diagonal per turn. The edges that enter each block stay in memory as checkpoints, and the
// adjoint turns solve each block again onto a tape, from the last anti-diagonal to the first.
// With many pairs, one launch runs every turn. With few, each launch runs one turn, and n_workers
// warps share its blocks. No warp waits for another.

// What a lane needs between blocks. It is kept in shared memory, so that the sweeps can use every
// register.
struct PairState {
    integer next_pair, entry, mirrored_entry;  // the entries are indices in the Gram matrices
    integer x_row, x_cell, y_cell;
    real *row_edges, *panel_edges;
    int x_index, y_index, x_cells, y_cells, n_rows, n_bands, n_strips, turn, band;
    bool on_diagonal;
};

// The pairs are n_grams Gram matrices of n_x by n_y paths, or their lower triangles.
struct PairIndex { integer gram, i, j; };

INLINE PairIndex decode_pair(integer pair, integer n_x, integer n_y, bool triangular)
{
    const integer gram_size = triangular ? n_x * (n_x + 1) / 2 : n_x * n_y;
    const integer gram = pair / gram_size, entry = pair - gram * gram_size;
    if (!triangular) return {gram, entry / n_y, entry % n_y};
    const integer i = (integer)((sqrt(8.0 * entry + 1.0) - 1.0) / 2.0);
    return {gram, i, entry - i * (i + 1) / 2};
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT_BLOCKS) sweep(
    // For each operand: its planes, its path table, and the first path that takes part. Norms are
    // [path, prefix, mantissa or exponent]. Any pointer after the table may be null.
    const real *x_planes, integer x_plane_size, const integer *x_table, integer x_first,
    const double *x_norms, double *x_totals, double *x_gradients,
    const real *y_planes, integer y_plane_size, const integer *y_table, integer y_first,
    const double *y_norms, double *y_totals, double *y_gradients,
    integer n_channels, double gamma, integer n_x, integer n_y, integer triangular, integer n_grams,
    // values is [prefix, gram, row, column], and scaled_values has the layout of norms.
    double *values, double *scaled_values, integer n_prefixes, const integer *time_indices,
    // A pair's weight is the product of these. weights is [gram, row, column].
    const double *weights, double common_weight, double diagonal_weight,
    integer group_size, integer band_height, integer n_workers, integer n_pair_warps,
    // The workspace has a slot of row edges and panel edges for each group, and then the tapes.
    // With ADJOINT each strip and band has a copy of its incoming edges. The first ones come from
    // the grid's boundary, so copy 0 is free for the adjoint edges.
    real *workspace, integer row_copy_size, integer panel_copy_size, integer panel_offset,
    integer slot_size, integer tape_offset,
    integer first_pair, integer stop_pair, integer first_turn, integer stop_turn)
{
    const int warp = get_warp_index(), pair_warp = warp % (int)n_pair_warps;
    const int worker = warp / (int)n_pair_warps, n_groups = WARP_SIZE / (int)group_size;
    if (worker >= n_workers) return;
    const int group = minimum(get_lane_index() / (int)group_size, n_groups - 1);

    Block block;
    block.x_plane_size = x_plane_size, block.y_plane_size = y_plane_size;
    block.n_channels = n_channels, block.gamma = gamma;
    block.member = get_lane_index() % (int)group_size, block.group_size = group_size;
    block.tape = workspace + tape_offset + get_lane_index();
    block.tape += warp * (band_height + group_size - 1) * (TAPE_SIZE * WARP_SIZE);

    __shared__ volatile PairState states[BLOCK_THREADS];
    volatile PairState &state = states[threadIdx.x];
    state.row_edges = workspace + (pair_warp * n_groups + group) * slot_size;
    state.panel_edges = state.row_edges + panel_offset + block.member * PANEL_SIZE;
    state.next_pair = first_pair + pair_warp * n_groups;

    auto get_weight = [&]() {
        double weight = weights ? weights[state.entry] : 1.0;
        if (state.on_diagonal) weight *= diagonal_weight;
        else if (triangular) weight += weights ? weights[state.mirrored_entry] : 1.0;
        return weight * common_weight;
    };
    // Divide value * 2^exponent by the two paths' norms. Their exponents are even.
    auto normalize = [&](integer prefix, double &value, int &exponent) {
        if (!x_norms) return;
        const double *a = x_norms + 2 * (state.x_index * n_prefixes + prefix);
        const double *b = y_norms + 2 * (state.y_index * n_prefixes + prefix);
        value *= rsqrt(a[0]) * rsqrt(b[0]);
        exponent -= (int)(a[1] + b[1]) / 2;
    };
    auto store_value = [&](integer prefix, double value, int exponent) {
        if (scaled_values) {
            double *target = scaled_values + 2 * (state.entry * n_prefixes + prefix);
            target[0] = value, target[1] = exponent;
            return;
        }
        normalize(prefix, value, exponent);
        if (exponent) value = ldexp(value, exponent);
        if (x_norms) value = state.on_diagonal ? 1.0 : fmax(fmin(value, 1.0), -1.0);
        if (values) {
            double *gram = values + prefix * n_grams * n_x * n_y;
            gram[state.entry] = value;
            if (triangular) gram[state.mirrored_entry] = value;
        }
        if (x_totals) {
            const double term = get_weight() * value;
            atomicAdd(x_totals + state.x_index, term);
            atomicAdd(y_totals + state.y_index, term);
        }
    };
    // Takes the value at the upper right corner of a cell on the grid's diagonal.
    auto store_prefix = [&](int cell, double value, int exponent) {
        const int node = cell + 1 - OVERLAP;
        if (PREFIXES == PREFIX_LOGS) {
            // A path of one point has a cell, and no row for it.
            if (node < x_table[TABLE_FIELDS * state.x_index + ROW_COUNT])
                values[state.x_row + node] = log(fabs(value) + 1e-300) + exponent * 0.6931471805599453;
        } else if (node > 0 && cell + 1 < state.x_cells && time_indices[state.x_row + node] >= 0) {
            store_value(time_indices[state.x_row + node], value, exponent);
        }
    };

    auto load_pair = [&]() {
        const integer index = state.next_pair + group;
        block.in_group = get_lane_index() < n_groups * group_size && index < stop_pair;
        const PairIndex pair = decode_pair(minimum(index, stop_pair - 1), n_x, n_y, triangular);
        state.next_pair = state.next_pair + n_pair_warps * n_groups;
        state.x_index = x_first + pair.gram * n_x + pair.i;
        state.y_index = y_first + pair.gram * n_y + pair.j;
        state.entry = (pair.gram * n_x + pair.i) * n_y + pair.j;
        state.mirrored_entry = (pair.gram * n_x + pair.j) * n_y + pair.i;
        state.on_diagonal = triangular && pair.i == pair.j;

        const integer *x_path = x_table + TABLE_FIELDS * state.x_index;
        const integer *y_path = y_table + TABLE_FIELDS * state.y_index;
        state.x_row = x_path[FIRST_ROW], state.x_cell = x_path[FIRST_CELL], state.y_cell = y_path[FIRST_CELL];
        state.x_cells = count_cells(x_path), state.y_cells = count_cells(y_path);
        // Every lane takes part in each shuffle, so the loops follow the warp's largest pair.
        state.n_rows = reduce_maximum(count_cells(x_path));
        state.n_bands = (state.n_rows - 1) / (int)band_height + 1;
        state.n_strips = (reduce_maximum(count_cells(y_path)) - 1) / ((int)group_size * PANEL) + 1;
    };
    auto get_last_diagonal = [&]() { return state.n_bands + state.n_strips - 2; };
    auto get_diagonal = [&]() { return minimum(+state.turn, 2 * get_last_diagonal() - state.turn); };
    auto get_strip = [&]() { return get_diagonal() - state.band; };
    auto get_y_cell = [&]() { return state.y_cell + (block.has_columns ? block.first_column : 0); };
    auto get_row_edges = [&](int copy) {
        return state.row_edges + ADJOINT * copy * row_copy_size + block.first_row * ROW_SIZE;
    };
    auto get_panel_edge = [&](int copy) {
        return state.panel_edges + ADJOINT * copy * panel_copy_size + get_strip() * group_size * PANEL_SIZE;
    };
    auto has_right = [&]() { return get_strip() + 1 < state.n_strips; };
    auto has_top = [&]() { return block.in_group && state.band + 1 < state.n_bands; };
    auto has_bottom = [&]() { return block.in_group && state.band > 0; };

    auto solve_block = [&](bool taped) {
        block.first_row = state.band * band_height;
        block.n_rows = minimum((int)band_height, state.n_rows - block.first_row);
        block.first_column = (get_strip() * block.group_size + block.member) * PANEL;
        block.has_columns = block.first_column < state.y_cells;
        block.x = x_planes + state.x_cell, block.x_cells = state.x_cells;
        block.y = y_planes + get_y_cell();

        real edge[PANEL_SIZE] = {}, last_edge[ROW_SIZE] = {};
        if (has_bottom()) copy_edge<PANEL_SIZE>(get_panel_edge(state.band), edge);
        const real *left_edges = get_strip() ? get_row_edges(get_strip()) : nullptr;
        if (taped) {
            sweep_forward<ADJOINT>(block, left_edges, nullptr, edge, last_edge, store_prefix);
        } else {
            real *right_edges = has_right() ? get_row_edges(get_strip() + 1) : nullptr;
            sweep_forward<false>(block, left_edges, right_edges, edge, last_edge, store_prefix);
            if (has_top()) copy_edge<PANEL_SIZE>(edge, get_panel_edge(state.band + 1));
        }
        if (PREFIXES != PREFIX_LOGS && state.turn == get_last_diagonal() && block.in_group && block.is_last()) {
            if (PREFIXES) store_value(0, 1.0, 0);
            store_value(n_prefixes - 1, get_upper_corner(last_edge), get_exponent(last_edge));
        }
    };

#if ADJOINT
    auto differentiate_block = [&]() {
        // A kernel is 1 plus the sum of the first moments along the top edge.
        double seed = get_weight();
        int exponent = 0;
        normalize(0, seed, exponent);
        real edge[PANEL_SIZE];
        UNROLLED(k, PANEL_SIZE) edge[k] = k < PANEL_VALUES && k % MOMENTS == 0 ? seed : 0.0;
        if (RESCALE) edge[PANEL_SIZE - 1] = -exponent;
        if (has_top()) copy_edge<PANEL_SIZE>(get_panel_edge(0), edge);
        sweep_backward(block, get_row_edges(0), has_right(), get_strip() > 0, edge, -exponent);
        if (has_bottom()) copy_edge<PANEL_SIZE>(edge, get_panel_edge(0));
        accumulate_gradients(
            block, x_gradients ? x_gradients + state.x_cell : nullptr,
            y_gradients ? y_gradients + get_y_cell() : nullptr);
    };
#endif

    while (state.next_pair < stop_pair) {
        load_pair();
        state.turn = first_turn;
        for (; state.turn < stop_turn && state.turn <= get_last_diagonal() * (1 + ADJOINT); state.turn = state.turn + 1) {
            state.band = maximum(get_diagonal() - state.n_strips + 1, 0) + worker;
            for (; state.band <= get_diagonal() && state.band < state.n_bands; state.band = state.band + n_workers) {
                const bool taped = ADJOINT && state.turn >= get_last_diagonal();
                solve_block(taped);
#if ADJOINT
                if (taped) differentiate_block();
#endif
                __syncwarp();  // the next block reads edges that other lanes wrote
            }
        }
    }
}
