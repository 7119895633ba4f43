// Copy paths to the layout that the sweep reads, and copy its gradients back. A warp takes a path.
//
// Plane 0 holds each cell's weight, and plane 1 + c holds its point or increment in channel c.
// Cells and channels are padded to multiples of PADDING, so the sweep loads them as vectors.

extern "C" __global__ void pack_paths(
    const double *points, integer n_channels, const integer *sources, const double *weights,
    const integer *table, integer n_paths, real *planes, integer plane_size)
{
    if (get_warp_index() >= n_paths) return;
    const integer *path = table + TABLE_FIELDS * get_warp_index();
    const int last_row = path[ROW_COUNT] - 1;
    const int n_cells = (count_cells(path) + PADDING - 1) / PADDING * PADDING;
    const int n_planes = (n_channels + PADDING - 1) / PADDING * PADDING;
    sources += path[FIRST_ROW], weights += path[FIRST_ROW], planes += path[FIRST_CELL];

    for (int cell = get_lane_index(); cell < n_cells; cell += WARP_SIZE) {
        const int row = cell - OVERLAP;
        const double weight = 0 <= row && row < last_row ? weights[row] : 0.0;
        const double *tail = points + sources[minimum(cell, last_row)] * n_channels;
        const double *head = points + sources[minimum(cell + 1, last_row)] * n_channels;
        planes[cell] = weight;
        for (int channel = 0; channel < n_planes; channel++) {
            double value = 0.0;
            if (channel < n_channels) value = INCREMENTS ? head[channel] - tail[channel] : tail[channel];
            planes[(1 + channel) * plane_size + cell] = value;
        }
    }
}

// The transpose of pack_paths. plane_gradients has no plane for the weights.
extern "C" __global__ void unpack_gradients(
    double *point_gradients, integer n_channels, const integer *sources,
    const integer *table, integer n_paths, const double *plane_gradients, integer plane_size)
{
    if (get_warp_index() >= n_paths) return;
    const integer *path = table + TABLE_FIELDS * get_warp_index();
    const int n_cells = path[ROW_COUNT] - 1 + OVERLAP;
    sources += path[FIRST_ROW], plane_gradients += path[FIRST_CELL];

    for (int cell = get_lane_index(); cell < n_cells; cell += WARP_SIZE) {
        for (int channel = 0; channel < n_channels; channel++) {
            const double value = plane_gradients[channel * plane_size + cell];
            atomicAdd(point_gradients + sources[cell + INCREMENTS] * n_channels + channel, value);
            if (INCREMENTS) atomicAdd(point_gradients + sources[cell] * n_channels + channel, -value);
        }
    }
}
