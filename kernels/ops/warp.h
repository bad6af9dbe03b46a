// Warp: each output pixel samples the source at its position plus a displacement.
#pragma once

#include "common/float4.h"
#include "common/planar_image.h"

namespace recsal {

// Four cubic filter taps along one axis. Linear interpolation would blur high-frequency detail.
struct Taps {
  int first;
  float t;

  RECSAL_INLINE Float4 weights() const {
    return ((cubic() * t + quadratic()) * t + linear()) * t + Float4{0, 1, 0, 0};
  }
  RECSAL_INLINE Float4 slopes() const {
    return (cubic() * (3 * t) + quadratic() * 2.f) * t + linear();
  }

 private:
  static constexpr float A = -0.75f;  // as in OpenCV and PyTorch
  static RECSAL_INLINE Float4 cubic() { return Float4{A, A + 2, -A - 2, -A}; }
  static RECSAL_INLINE Float4 quadratic() { return Float4{-2 * A, -A - 3, 2 * A + 3, A}; }
  static RECSAL_INLINE Float4 linear() { return Float4{A, 0, -A, 0}; }
};

RECSAL_INLINE Taps compute_taps(float position, int size) {
  position = clamp(position, -2.f, size + 1.f);
  const int cell = int(position + 2) - 2;
  return {cell - 1, position - cell};
}

// Calls visitor(texels), where texels(c, j) is row j of channel c's 4x4 window. Borders are
// replicated.
template <class Visitor>
RECSAL_INLINE void visit_window(const float* source, Size source_size, Taps taps_x, Taps taps_y,
                                Visitor visitor) {
  const std::size_t area = source_size.area(), width = source_size.width;
  if (taps_x.first >= 0 && taps_y.first >= 0 && taps_x.first + 3 < source_size.width &&
      taps_y.first + 3 < source_size.height) {
    const float* corner = source + taps_y.first * width + taps_x.first;
    visitor([=](int c, int j)
                RECSAL_INLINE_LAMBDA { return load_float4(corner + c * area + j * width); });
  } else {
    visitor([=](int c, int j) RECSAL_INLINE_LAMBDA {
      const float* row =
          source + c * area + clamp(taps_y.first + j, 0, source_size.height - 1) * width;
      const int x = taps_x.first, last = source_size.width - 1;
      return Float4{row[clamp(x, 0, last)], row[clamp(x + 1, 0, last)], row[clamp(x + 2, 0, last)],
                    row[clamp(x + 3, 0, last)]};
    });
  }
}

RECSAL_INLINE Float4 compute_weighted_sum(Float4 weights, Float4 a, Float4 b, Float4 c, Float4 d) {
  return (a * weights[0] + b * weights[1]) + (c * weights[2] + d * weights[3]);
}

RECSAL_INLINE Float3 warp_pixel(const float* source, Size source_size, Taps taps_x, Taps taps_y) {
  Float3 color;
  visit_window(source, source_size, taps_x, taps_y, [&](auto texels) RECSAL_INLINE_LAMBDA {
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c)
      color.v[c] =
          dot(taps_x.weights(), compute_weighted_sum(taps_y.weights(), texels(c, 0), texels(c, 1),
                                                     texels(c, 2), texels(c, 3)));
  });
  return color;
}

RECSAL_INLINE void warp_pixel_backward(const float* source, Size source_size, Taps taps_x,
                                       Taps taps_y, Float3 gradient, float& grad_x, float& grad_y) {
  visit_window(source, source_size, taps_x, taps_y, [&](auto texels) RECSAL_INLINE_LAMBDA {
    Float4 rows[4];
    RECSAL_UNROLL
    for (int j = 0; j < 4; ++j)
      rows[j] = texels(0, j) * gradient.v[0] + texels(1, j) * gradient.v[1] +
                texels(2, j) * gradient.v[2];
    grad_x = dot(taps_x.slopes(),
                 compute_weighted_sum(taps_y.weights(), rows[0], rows[1], rows[2], rows[3]));
    grad_y = dot(taps_x.weights(),
                 compute_weighted_sum(taps_y.slopes(), rows[0], rows[1], rows[2], rows[3]));
  });
}

}  // namespace recsal
