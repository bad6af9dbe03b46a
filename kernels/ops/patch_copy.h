// Rendering of an offset field: each pixel copies whole source pixels, which keeps their noise.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/grid.h"
#include "common/interleaved_image.h"

namespace recsal {

constexpr int MAX_LAYER_COUNT = 6;

struct OffsetField {
  const std::int32_t* offsets;  // (layer_count, rows, columns, 2): x and y in source pixels
  const float* weights;         // (layer_count, rows, columns)
  int layer_count;
  GridTransform transform;
};

// The sources of the pixels in one row that lie between the same two columns of nodes.
class OffsetCell {
 public:
  RECSAL_INLINE OffsetCell(const OffsetField& field, InterpolationIndex row,
                           InterpolationIndex column) {
    for (int layer = 0; layer < field.layer_count; ++layer) {
      RECSAL_UNROLL
      for (int corner = 0; corner < 4; ++corner) {
        const std::size_t node =
            (std::size_t(layer) * field.transform.rows + (corner & 2 ? row.second : row.first)) *
                field.transform.columns +
            (corner & 1 ? column.second : column.first);
        add_node(field.offsets + 2 * node, corner & 1,
                 field.weights[node] * (corner & 2 ? row.t : 1 - row.t));
      }
    }
  }

  // Whether every pixel copies one source at `get_offset()`, so that no blending is needed.
  RECSAL_INLINE bool is_uniform() const {
    return count == 0 || (count == 1 && entries[0].weights[0] > 0 && entries[0].weights[1] > 0);
  }
  RECSAL_INLINE std::int64_t get_offset(int axis) const {
    return count ? entries[0].offset[axis] : 0;
  }

  // Blends the sources of pixel (x, y), at `t` between the columns. With no weight it is unchanged.
  template <class Sample>
  RECSAL_INLINE Float4 copy_pixel(const InterleavedImage<Sample>& source, std::int64_t x,
                                  std::int64_t y, float t) const {
    Float4 sum = {0, 0, 0, 0};
    float total = 0;
    for (int index = 0; index < count; ++index) {
      const Entry& entry = entries[index];
      const float weight = lerp(entry.weights[0], entry.weights[1], t);
      sum = sum + source.load_clamped(x + entry.offset[0], y + entry.offset[1]) * weight;
      total += weight;
    }
    return total == 0 ? source.load_clamped(x, y) : sum * (1 / total);
  }

 private:
  struct Entry {
    std::int32_t offset[2];
    float weights[2];  // at the left and the right column
  };

  // Adjacent nodes usually share an offset, which is then sampled once.
  RECSAL_INLINE void add_node(const std::int32_t* offset, int side, float weight) {
    if (weight == 0) return;
    int index = 0;
    while (index < count &&
           (entries[index].offset[0] != offset[0] || entries[index].offset[1] != offset[1]))
      ++index;
    if (index == count) entries[count++] = {{offset[0], offset[1]}, {0, 0}};
    entries[index].weights[side] += weight;
  }

  Entry entries[4 * MAX_LAYER_COUNT];
  int count = 0;
};

}  // namespace recsal
