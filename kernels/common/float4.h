// A SIMD vector of four contiguous floats: one load on a CPU, which is faster than a gather.
#pragma once

#include "common/scalar_math.h"

namespace recsal {

#if defined(__GNUC__) && !defined(__CUDACC__)
using Float4 = float __attribute__((vector_size(16)));
#else
struct Float4 {
  float v[4];
  RECSAL_INLINE float operator[](int i) const { return v[i]; }
};
RECSAL_INLINE Float4 operator+(Float4 a, Float4 b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]};
}
RECSAL_INLINE Float4 operator*(Float4 a, Float4 b) {
  return {a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]};
}
RECSAL_INLINE Float4 operator*(Float4 a, float b) { return a * Float4{b, b, b, b}; }
#endif

RECSAL_INLINE Float4 load_float4(const float* values) {
  return Float4{values[0], values[1], values[2], values[3]};
}

RECSAL_INLINE float dot(Float4 a, Float4 b) {
  const Float4 products = a * b;
  const Float4 halves = products + Float4{products[2], products[3], products[0], products[1]};
  return halves[0] + halves[1];
}

}  // namespace recsal
