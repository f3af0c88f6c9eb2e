/* The vector type and the instructions that Cython cannot name. The build sets LANES. */
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef double vec_unaligned __attribute__((vector_size(8 * LANES), aligned(8)));
typedef long long vec_bits __attribute__((vector_size(8 * LANES)));

#define vec_load(p) ((vec) * (const vec_unaligned *)(p))
#define vec_store(p, v) (*(vec_unaligned *)(p) = (v))
#define vec_splat(x) ((double)(x) - (vec){0})
#define vec_lane(v, i) ((v)[i])
#define vec_above(x, y, yes, no) \
    ((vec)((((x) > (y)) & (vec_bits)(yes)) | (~((x) > (y)) & (vec_bits)(no))))
#define vec_prefetch_far(p) __builtin_prefetch(p, 0, 2)
#define EACH_LANE(value) ({ vec r_; for (int l = 0; l < LANES; l++) r_[l] = (value); r_; })
#define vec_sqrt(x) EACH_LANE(__builtin_sqrt((x)[l]))
#if LANES == 8
#define ALTERNATE(k) k, k + 2, k + 4, k + 6, k + 8, k + 10, k + 12, k + 14
#elif LANES == 4
#define ALTERNATE(k) k, k + 2, k + 4, k + 6
#else
#define ALTERNATE(k) k, k + 2
#endif
#ifdef __clang__
#define vec_unzip(x, y, k) __builtin_shufflevector(x, y, ALTERNATE(k))
#else
#define vec_unzip(x, y, k) __builtin_shuffle(x, y, (vec_bits){ALTERNATE(k)})
#endif
#define vec_evens(x, y) vec_unzip(x, y, 0)
#define vec_odds(x, y) vec_unzip(x, y, 1)
#define vec_ramp() (__builtin_convertvector((vec_bits){ALTERNATE(0)}, vec) / 2)

/* Left alone, GCC loads a vector again for each instruction that uses it. */
#ifdef __AVX2__
#define vec_held(x) ({ vec r_ = (x); __asm__("" : "+v"(r_)); r_; })
#else
#define vec_held(x) (x)
#endif

#if LANES == 8 && defined(__AVX512F__)
#include <immintrin.h>
#define vec_fma _mm512_fmadd_pd
#define vec_nonzero(x) _mm512_cmp_pd_mask(x, vec_splat(0), _CMP_NEQ_UQ)
#elif LANES == 4 && defined(__AVX2__)
#include <immintrin.h>
#define vec_fma _mm256_fmadd_pd
#define vec_nonzero(x) _mm256_movemask_pd((vec)((x) != 0))
#else
#define vec_fma(a, b, c) EACH_LANE(__builtin_fma((a)[l], (b)[l], (c)[l]))
#define vec_nonzero(x) \
    ({ unsigned r_ = 0; for (int l = 0; l < LANES; l++) r_ |= ((x)[l] != 0) << l; r_; })
#endif

/* GCC defines the first wherever there is an FMA instruction; Clang may define only the others. */
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define vec_mul_add vec_fma
#else
#define vec_mul_add(a, b, c) ((a) * (b) + (c))
#endif
