// Bilinear interpolation of coarse parameter grids.
#pragma once

#include "common/scalar_math.h"

namespace recsal {

// The two nodes on either side of a coordinate, and its fractional offset `t` from the first.
struct InterpolationIndex {
  int first, second;
  float t;
};

// `coordinate` is clamped to [0, node_count - 1].
RECSAL_INLINE InterpolationIndex locate_nodes(float coordinate, int node_count) {
  coordinate = clamp(coordinate, 0.f, float(node_count - 1));
  const int first = int(coordinate);
  return {first, first + 1 < node_count ? first + 1 : first, coordinate - first};
}

// Maps pixel (x, y) to grid coordinates (x0 + x * step_x, y0 + y * step_y).
struct GridTransform {
  int rows, columns;
  float x0, y0, step_x, step_y;

  RECSAL_INLINE InterpolationIndex row(int y) const { return locate_nodes(y0 + y * step_y, rows); }
  RECSAL_INLINE InterpolationIndex column(int x) const {
    return locate_nodes(x0 + x * step_x, columns);
  }
};

}  // namespace recsal
