#include "simd.h"

const char *const simd_names[SIMD_LEVELS] = {"portable", "avx2", "neon"};
simd_level simd_in_use = SIMD_PORTABLE;

bool simd_supported(simd_level level)
{
#if defined(__x86_64__)
    if (level == SIMD_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
               __builtin_cpu_supports("pclmul");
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
