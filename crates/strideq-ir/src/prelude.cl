#pragma OPENCL FP_CONTRACT OFF
#ifdef __clang__
// Some drivers print warnings to the application's standard error.
#pragma clang diagnostic ignored "-Weverything"
#endif

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#if USES_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define KERNEL __kernel
#define GLOBAL __global
#define LOCAL __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ID(axis) get_local_id(axis)
#define GROUP_ID(axis) get_group_id(axis)
#define GROUP_SIZE(axis) get_local_size(axis)
#define U64(digits) digits##UL
#define BITS_TO_F32(x) as_float(x)
#define BITS_TO_F64(x) as_double(x)
#define BITS_TO_U32(x) as_uint(x)
#define BITS_TO_U64(x) as_ulong(x)
