typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
#if USES_F64
typedef double f64;
#endif

#define KERNEL extern "C" __global__
#define GLOBAL
#define LOCAL __shared__
#define BARRIER() __syncthreads()
#define ALONG(triple, axis) ((axis) == 0 ? triple.x : (axis) == 1 ? triple.y : triple.z)
#define LOCAL_ID(axis) ALONG(threadIdx, axis)
#define GROUP_ID(axis) ALONG(blockIdx, axis)
#define GROUP_SIZE(axis) ALONG(blockDim, axis)
#define U64(digits) digits##ULL
#define BITS_TO_F32(x) __uint_as_float(x)
#define BITS_TO_F64(x) __longlong_as_double((i64)(x))
#define BITS_TO_U32(x) __float_as_uint(x)
#define BITS_TO_U64(x) ((u64)__double_as_longlong(x))
