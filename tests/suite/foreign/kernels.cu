extern "C" __global__ void scale(int2 line, const int *from, long long step, int *to) {
    const long long i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i * step] * line.x + line.y;
}

// Reverses the elements of each group.
extern "C" __global__ void turn_groups(const int *from, int *to) {
    extern __shared__ int tile[];
    const unsigned own = threadIdx.y * blockDim.x + threadIdx.x;
    const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned at = (row * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    tile[own] = from[at];
    __syncthreads();
    to[at] = tile[blockDim.x * blockDim.y - 1 - own];
}
