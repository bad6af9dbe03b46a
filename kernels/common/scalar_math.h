// Scalar helpers for the per-pixel headers. They are branch-free and call nothing, so that loops
// over them vectorize and CUDA compiles them unchanged.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__CUDACC__)
#define RECSAL_INLINE __host__ __device__ __forceinline__
#elif defined(_MSC_VER)
#define RECSAL_INLINE __forceinline
#else
#define RECSAL_INLINE inline __attribute__((always_inline))
#endif

#if defined(__GNUC__) && !defined(__CUDACC__)
#define RECSAL_UNROLL _Pragma("GCC unroll 8")
#define RECSAL_INLINE_LAMBDA __attribute__((always_inline))
#elif defined(__CUDA_ARCH__)
#define RECSAL_UNROLL _Pragma("unroll")
#define RECSAL_INLINE_LAMBDA
#else
#define RECSAL_UNROLL
#define RECSAL_INLINE_LAMBDA
#endif

namespace recsal {

// Returns `low` for NaN, so an index computed from the result is always in bounds.
template <class T>
RECSAL_INLINE T clamp(T value, T low, T high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

RECSAL_INLINE float lerp(float a, float b, float t) { return a + t * (b - a); }

template <class To, class From>
RECSAL_INLINE To bit_cast(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

// x to the power p for a positive x, to about 1e-6. std::pow does not vectorize.
RECSAL_INLINE float approximate_pow(float x, float p) {
  constexpr int SQRT_HALF_BITS = 0x3f3504f3;
  const int bits = bit_cast<int>(clamp(x, 1e-9f, 1e9f));
  const int exponent = (bits - SQRT_HALF_BITS) >> 23;
  const float mantissa = bit_cast<float>(bits - exponent * (1 << 23));
  const float s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
  const float log2 =
      exponent + s * (2.88539008f + s2 * (0.96179669f + s2 * (0.57707802f + s2 * 0.41219858f)));
  const int biased_exponent = int(p * log2 + 127.5f);
  const float r = (p * log2 - (biased_exponent - 127)) * 0.69314718f;
  const float series =
      1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r / 720)))));
  return series * bit_cast<float>(biased_exponent << 23);
}

}  // namespace recsal
