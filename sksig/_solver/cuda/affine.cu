// An affine map from points to nodes, and its transpose. Each output entry has n_terms terms.

extern "C" __global__ void apply_affine_map(
    const real *points, const integer *indices, const double *coefficients, const double *constants,
    integer n_terms, integer n_entries, double *nodes)
{
    const integer entry = (integer)blockIdx.x * blockDim.x + threadIdx.x;
    if (entry >= n_entries) return;
    double value = constants[entry];
    for (integer term = entry; term < n_terms * n_entries; term += n_entries)
        value += coefficients[term] * points[indices[term]];
    nodes[entry] = value;
}

extern "C" __global__ void apply_transposed_map(
    const double *node_gradients, const integer *indices, const double *coefficients,
    integer n_terms, integer n_entries, double *point_gradients)
{
    const integer entry = (integer)blockIdx.x * blockDim.x + threadIdx.x;
    if (entry >= n_entries) return;
    for (integer term = entry; term < n_terms * n_entries; term += n_entries)
        if (coefficients[term] != 0.0)
            atomicAdd(point_gradients + indices[term], coefficients[term] * node_gradients[entry]);
}
