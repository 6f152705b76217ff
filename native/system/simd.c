#include "simd.h"

const char *const simd_names[SIMD_LEVELS] = {"portable", "avx2", "avx512", "neon"};
simd_level simd_in_use = SIMD_PORTABLE;

bool simd_supported(simd_level level)
{
#if defined(__x86_64__)
    if (level == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
               __builtin_cpu_supports("pclmul");
    /* The CPUs from before VBMI2 also lower their clocks for wide vectors. */
    if (level == SIMD_AVX512)
        return simd_supported(SIMD_AVX2) && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2");
#elif defined(__aarch64__)
    if (level == SIMD_NEON)
        return true;
#endif
    return level == SIMD_PORTABLE;
}

void simd_use_best(void)
{
    for (simd_level level = 0; level < SIMD_LEVELS; level++)
        if (simd_supported(level))
            simd_in_use = level;
}
