// Planar (C, H, W) float images, shared by the CPU and CUDA kernels.
#pragma once

#include <cstddef>

#include "common/lab.h"

namespace recsal {

struct Size {
  int height, width;
  RECSAL_INLINE int area() const { return height * width; }
};

struct Bands {
  const float* values;  // (count, channels, height, width)
  int count, channels;
};

RECSAL_INLINE Float3 load(const float* planes, std::size_t area, std::size_t index) {
  return {{planes[index], planes[area + index], planes[2 * area + index]}};
}

RECSAL_INLINE void store(Float3 color, float* planes, std::size_t area, std::size_t index) {
  RECSAL_UNROLL
  for (int c = 0; c < 3; ++c) planes[c * area + index] = color.v[c];
}

}  // namespace recsal
