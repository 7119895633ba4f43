// The statistics of each path from which the host chooses a scheme. A warp takes a path.
// source.py defines the columns of `statistics`; error_model.py explains what they are used for.

struct PathView {
    const double *points, *weights;
    const integer *sources;
    int n_channels;
    double gamma;

    INLINE const double *get_point(int row) const { return points + sources[row] * n_channels; }

    INLINE double evaluate_static_kernel(int i, int j) const
    {
        // Distances serve for products of increments too, and survive an offset in the data.
        const double *a = get_point(i), *b = get_point(j);
        double metric = 0.0;
        for (int c = 0; c < n_channels; c++)
            metric += DISTANCE || INCREMENTS ? (a[c] - b[c]) * (a[c] - b[c]) : a[c] * b[c];
        return INCREMENTS ? -metric / 2 : evaluate_profile(metric, gamma);
    }

    // The absolute inner product of the increments that leave two rows, in feature space.
    INLINE double multiply_increments(int i, int j) const
    {
        double product = evaluate_static_kernel(i, j);
        if (OVERLAP || INCREMENTS)
            product += evaluate_static_kernel(i + 1, j + 1) - evaluate_static_kernel(i + 1, j) - evaluate_static_kernel(i, j + 1);
        return fabs(product * weights[i] * weights[j]);
    }
};

// Return the increment at a quantile of the fourth powers of the lengths, whose sum is `total`.
INLINE int sample_increment(const double *lengths, int n_increments, double total, int quantile)
{
    const double threshold = total * (quantile + 0.5) / N_SAMPLES;
    double sum = 0.0;
    int index = 0;
    for (int i = 0; i < n_increments - 1; i++) {
        sum += lengths[i] * lengths[i] * lengths[i] * lengths[i];
        index += sum <= threshold;
    }
    return index;
}

// Write each increment's length, and the statistics that need no PDE. Also write a batch of twice
// as many paths: each path coarsened, in which increments merge up to merge_length, and its reverse.
extern "C" __global__ void measure_paths(
    const double *points, integer n_channels, double gamma, const integer *sources, const double *weights,
    const integer *table, integer n_paths, integer n_rows, integer plane_size, double merge_length,
    double *lengths, double *statistics, integer *coarse_sources, double *coarse_weights, integer *coarse_table)
{
    const integer index = get_warp_index();
    if (index >= n_paths) return;
    const integer first_row = table[TABLE_FIELDS * index + FIRST_ROW];
    const int n_increments = table[TABLE_FIELDS * index + ROW_COUNT] - 1, lane = get_lane_index();
    const PathView path = {points, weights + first_row, sources + first_row, (int)n_channels, gamma};
    lengths += first_row, statistics += index * N_STATISTICS;

    double power_sums[MAX_POWER] = {}, max_length = 0.0, largest_square = 0.0, checksum = 0.0;
    for (int row = lane; row <= n_increments; row += WARP_SIZE) {
        double square = 0.0;
        for (int c = 0; c < n_channels; c++) {
            const double value = path.get_point(row)[c];
            square += value * value, checksum += value * 0.0;
        }
        largest_square = fmax(largest_square, square);
        const double length = row < n_increments ? sqrt(path.multiply_increments(row, row)) : 0.0;
        lengths[row] = length, max_length = fmax(max_length, length == length ? length : 1e300);
        double term = row < n_increments;
        UNROLLED(power, MAX_POWER) power_sums[power] += term, term *= length;
    }
    UNROLLED(power, MAX_POWER) {
        power_sums[power] = reduce_sum(power_sums[power]);
        if (lane == 0) statistics[POWER_SUMS + power] = power_sums[power];
    }
    max_length = reduce_maximum(max_length), largest_square = reduce_maximum(largest_square);
    checksum = reduce_sum(checksum);
    __syncwarp();

    double cubes = 0.0, fifth_powers = 0.0, repeat_count = 0.0;
    for (int sample = lane; sample < N_SAMPLES && power_sums[4] > 0.0; sample += WARP_SIZE) {
        const int i = sample_increment(lengths, n_increments, power_sums[4], sample);
        const int j = sample_increment(lengths, n_increments, power_sums[4], PAIRED_QUANTILES[sample]);
        const double bound = lengths[i] * lengths[j];
        const double cosine = fmin(path.multiply_increments(i, j), bound) / (bound + 1e-300);
        cubes += cosine * cosine * cosine;
        fifth_powers += cosine * cosine * cosine * cosine * cosine;
        repeat_count += i != j && fabs(lengths[i] - lengths[j]) <= 1e-7 * lengths[i];
    }
    cubes = reduce_sum(cubes), fifth_powers = reduce_sum(fifth_powers), repeat_count = reduce_sum(repeat_count);

    int count = 0;
    coarse_sources += first_row, coarse_weights += first_row;
    if (lane == 0) {
        statistics[COSINE_CUBES] = cubes, statistics[COSINE_FIFTH_POWERS] = fifth_powers;
        statistics[REPEAT_COUNT] = repeat_count;
        statistics[MAX_LENGTH] = max_length, statistics[VARIATION] = power_sums[1];
        // The checksum is NaN if any point is not finite.
        statistics[MAX_SQUARED_NORM] = largest_square + checksum;
        // These hold where nothing cancels. Otherwise summarize_norms replaces them.
        statistics[LOG_NORM] = power_sums[1];
        statistics[LOG_AMPLIFICATION] = statistics[MISMATCH] = statistics[PEAK_COUNT] = 0.0;

        double merged = 0.0;
        for (int row = 0; row <= n_increments; row++) {
            merged += lengths[row];
            const bool is_inner = 0 < row && row < n_increments && (OVERLAP || INCREMENTS);
            if (is_inner && merged < merge_length && path.weights[row - 1] == 1.0 && path.weights[row] == 1.0) continue;
            coarse_sources[count] = path.sources[row], coarse_weights[count] = path.weights[row];
            merged = lengths[row], count++;
        }
        UNROLLED(reversed, 2) {
            integer *coarse = coarse_table + TABLE_FIELDS * (index + reversed * n_paths);
            coarse[FIRST_ROW] = first_row + reversed * n_rows, coarse[ROW_COUNT] = count;
            coarse[FIRST_CELL] = table[TABLE_FIELDS * index + FIRST_CELL] + reversed * plane_size;
        }
    }
    count = reduce_maximum(count);
    __syncwarp();
    for (int row = lane; row < count; row += WARP_SIZE) {
        const int increment = maximum(count - 2 - row, 0);
        coarse_sources[n_rows + row] = coarse_sources[OVERLAP || INCREMENTS ? count - 1 - row : increment];
        coarse_weights[n_rows + row] = coarse_weights[increment];
    }
}

// From the log kernel of each prefix with itself, find how much each path amplifies an error.
extern "C" __global__ void summarize_norms(
    const double *log_kernels, const integer *coarse_table, integer n_paths, double *statistics)
{
    const integer index = get_warp_index();
    if (index >= n_paths) return;
    const int last = coarse_table[TABLE_FIELDS * index + ROW_COUNT] - 1;
    const double *prefixes = log_kernels + coarse_table[TABLE_FIELDS * index + FIRST_ROW];
    const double *suffixes = log_kernels + coarse_table[TABLE_FIELDS * (index + n_paths) + FIRST_ROW];
    // The empty prefix has no cell, and so no entry.
    auto get_log_norm = [](const double *logs, int row) { return row ? logs[row] / 2 : 0.0; };
    const double whole = get_log_norm(prefixes, last);

    double amplification = 0.0, largest = 0.0, peak_count = 0.0;
    for (int row = get_lane_index(); row <= last; row += WARP_SIZE) {
        const double before = get_log_norm(prefixes, row), after = get_log_norm(suffixes, last - row);
        amplification = fmax(amplification, before + after - fmax(whole, 0.0));
        largest = fmax(largest, fmax(before, after));
    }
    amplification = reduce_maximum(amplification), largest = reduce_maximum(largest);
    for (int row = get_lane_index(); row <= last; row += WARP_SIZE) {
        const double local = get_log_norm(prefixes, row) + get_log_norm(suffixes, last - row) - fmax(whole, 0.0);
        peak_count += exp(2 * (local - amplification));
    }
    peak_count = reduce_sum(peak_count);

    if (get_lane_index() != 0) return;
    statistics += index * N_STATISTICS;
    statistics[LOG_AMPLIFICATION] = amplification, statistics[LOG_NORM] = largest;
    statistics[MISMATCH] = 2 * fabs(whole - get_log_norm(suffixes, last));
    statistics[PEAK_COUNT] = 2 * peak_count - 1;
}
