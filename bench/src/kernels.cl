// The same kernels by hand, for dense arrays and with no bounds checks, not even for the range,
// which groups divide. (The two with barriers pad it, as ours do.)
// Each takes its arrays, the result last, and one size.

// strideq fuses no product with a sum unless it is asked to, so both sides do the same arithmetic.
#pragma OPENCL FP_CONTRACT OFF

#define GROUP 256
#define TILE 16

__kernel void saxpy(__global const float *x, __global float *y, int n) {
    size_t i = get_global_id(0);
    y[i] += 0.5f * x[i];
}

float normal_cdf(float x) {
    float t = 1.0f / (1.0f + 0.2316419f * fabs(x));
    float series = t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.8212559f + t * 1.3302745f))));
    float tail = 0.3989423f * exp(-0.5f * x * x) * series;
    return x > 0.0f ? 1.0f - tail : tail;
}

__kernel void black_scholes(__global const float *spot, __global const float *strike, __global const float *years,
                            __global float *call, int n) {
    const float rate = 0.02f, volatility = 0.3f;
    size_t i = get_global_id(0);
    float spread = volatility * sqrt(years[i]);
    float d1 = (log(spot[i] / strike[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d1) - strike[i] * exp(-rate * years[i]) * normal_cdf(d1 - spread);
}

__kernel void stencil(__global const float *grid, __global float *next, int n) {
    size_t j = get_global_id(0), i = get_global_id(1);
    __global const float *centre = grid + (i + 1) * (n + 2) + j + 1;
    next[i * n + j] = 0.2f * (centre[0] + centre[-(n + 2)] + centre[n + 2] + centre[-1] + centre[1]);
}

__kernel void mandelbrot(__global uint *steps, int n) {
    int column = get_global_id(0), row = get_global_id(1);
    float scale = 2.5f / n, cx = column * scale - 2.0f, cy = row * scale - 1.25f, x = 0.0f, y = 0.0f;
    uint count = 0;
    while (count < 256 && x * x + y * y <= 4.0f) {
        float next_x = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next_x;
        count++;
    }
    steps[row * n + column] = count;
}

__kernel void nbody(__global const float4 *bodies, __global float *pulls, int n) {
    size_t i = get_global_id(0);
    float4 own = bodies[i];
    float x = 0.0f, y = 0.0f, z = 0.0f;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - own.x, dy = other.y - own.y, dz = other.z - own.z;
        float square = dx * dx + dy * dy + dz * dz + 0.01f;
        float weight = other.w / (square * sqrt(square));
        x += weight * dx;
        y += weight * dy;
        z += weight * dz;
    }
    vstore3((float3)(x, y, z), i, pulls);
}

// Each group counts a block of the samples in local memory. A group of one, as suits a CPU, needs no atomics there.
__kernel void histogram(__global const uchar *samples, __global uint *bins, int n) {
    __local uint counts[256];
    int lane = get_local_id(0), lanes = get_local_size(0);
    int block = (n + get_num_groups(0) - 1) / get_num_groups(0), first = get_group_id(0) * block, end = min(n, first + block);
    for (int bin = lane; bin < 256; bin += lanes) counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lanes == 1) {
        for (int i = first; i < end; i++) counts[samples[i]]++;
    } else {
        for (int i = first + lane; i < end; i += lanes) atomic_inc(&counts[samples[i]]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = lane; bin < 256; bin += lanes) atomic_add(&bins[bin], counts[bin]);
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void tree_reduction(__global const float *x, __global float *sums, int n) {
    __local float tile[GROUP];
    int i = get_global_id(0), lane = get_local_id(0);
    tile[lane] = i < n ? x[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        if (lane < reach) tile[lane] += tile[lane + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lane == 0) sums[get_group_id(0)] = tile[0];
}

__kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void tiled_matmul(__global const float *a, __global const float *b, __global float *c, int n) {
    __local float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int column = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (int first = 0; first < n; first += TILE) {
        tile_a[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0.0f;
        tile_b[y][x] = first + y < n && column < n ? b[(first + y) * n + column] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < n && column < n) c[row * n + column] = sum;
}
