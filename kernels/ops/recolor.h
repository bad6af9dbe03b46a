// Recolor: a grid of 2x3 affine maps over Lab's (a, b) plane, indexed by each pixel's chroma.
#pragma once

#include "common/float4.h"
#include "common/grid.h"
#include "common/lab.h"

namespace recsal {

// The four nodes around a color in a (bins, bins, 2, 3) grid whose a and b each span -1 to 1.
struct ColorCell {
  int node[4];  // offsets into the grid
  float weight[4];

  ColorCell() = default;
  RECSAL_INLINE ColorCell(Float3 lab, int bins) {
    const InterpolationIndex a = locate_nodes((lab.v[1] + 1) * 0.5f * (bins - 1), bins);
    const InterpolationIndex b = locate_nodes((lab.v[2] + 1) * 0.5f * (bins - 1), bins);
    RECSAL_UNROLL
    for (int corner = 0; corner < 4; ++corner) {
      node[corner] =
          6 * ((corner & 2 ? a.second : a.first) * bins + (corner & 1 ? b.second : b.first));
      weight[corner] = (corner & 2 ? a.t : 1 - a.t) * (corner & 1 ? b.t : 1 - b.t);
    }
  }
};

RECSAL_INLINE Float3 map_color(Float3 lab, const ColorCell& cell, const float* grid) {
  Float4 low_entries{}, high_entries{};  // entries 0 to 3 of the map, and 2 to 5
  RECSAL_UNROLL
  for (int corner = 0; corner < 4; ++corner) {
    low_entries = low_entries + load_float4(grid + cell.node[corner]) * cell.weight[corner];
    high_entries = high_entries + load_float4(grid + cell.node[corner] + 2) * cell.weight[corner];
  }
  const float a = lab.v[1], b = lab.v[2];
  return {{lab.v[0], low_entries[0] * a + low_entries[1] * b + low_entries[2],
           high_entries[1] * a + high_entries[2] * b + high_entries[3]}};
}

// `add(offset, value)` accumulates into the grid's gradient: directly on a CPU, atomically in CUDA.
template <class Add>
RECSAL_INLINE void map_color_backward(Float3 lab, const ColorCell cell, float grad_a, float grad_b,
                                      Add add) {
  const float grad_map[6] = {grad_a * lab.v[1], grad_a * lab.v[2], grad_a,
                             grad_b * lab.v[1], grad_b * lab.v[2], grad_b};
  RECSAL_UNROLL
  for (int corner = 0; corner < 4; ++corner) {
    RECSAL_UNROLL
    for (int entry = 0; entry < 6; ++entry)
      add(cell.node[corner] + entry, cell.weight[corner] * grad_map[entry]);
  }
}

}  // namespace recsal
