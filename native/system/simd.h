/* Which vector instructions the kernels use. Chosen once at run time, so one build serves every CPU. */
#pragma once

#include <stdbool.h>

/* Under SIMD_AVX512, a kernel that has no version for it runs that for AVX2. */
typedef enum { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512, SIMD_NEON, SIMD_LEVELS } simd_level;

extern const char *const simd_names[SIMD_LEVELS];
extern simd_level simd_in_use;

bool simd_supported(simd_level level);
void simd_use_best(void);

#if defined(__x86_64__)
#define AVX2_KERNEL __attribute__((target("avx2,bmi,bmi2,popcnt,sse4.2,pclmul")))
#define AVX512_KERNEL __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))
#endif
