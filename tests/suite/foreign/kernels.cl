__kernel void scale(int2 line, __global const int *from, long step, __global int *to) {
    const long i = get_global_id(0);
    to[i] = from[i * step] * line.x + line.y;
}

// Reverses the elements of each group.
__kernel void turn_groups(__global const int *from, __local int *tile, __global int *to) {
    const size_t own = get_local_id(1) * get_local_size(0) + get_local_id(0);
    const size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
    tile[own] = from[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    to[at] = tile[get_local_size(0) * get_local_size(1) - 1 - own];
}
