#include <vector>

#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

RECSAL_TARGET_CLONES void apply_lut(const float* lut, int node_count, const float* srgb,
                                    float* output, Size size, RowRange rows) {
  // With a fourth channel, a node is one vector load.
  std::vector<Float4> nodes(std::size_t(node_count) * node_count * node_count);
  for (std::size_t index = 0; index < nodes.size(); ++index)
    nodes[index] = Float4{lut[3 * index], lut[3 * index + 1], lut[3 * index + 2], 0};
  const auto interpolate = [](Float4 a, Float4 b, float t)
                               RECSAL_INLINE_LAMBDA { return a * (1 - t) + b * t; };
  const std::size_t area = size.area();
  for (int index = rows.begin * size.width; index < rows.end * size.width; ++index) {
    const Float3 color = load(srgb, area, index);
    const InterpolationIndex red = locate_nodes(color.v[0] * (node_count - 1), node_count),
                             green = locate_nodes(color.v[1] * (node_count - 1), node_count),
                             blue = locate_nodes(color.v[2] * (node_count - 1), node_count);
    const auto sample_line = [&](int r, int g) RECSAL_INLINE_LAMBDA {
      const Float4* line = &nodes[(r * node_count + g) * node_count];
      return interpolate(line[blue.first], line[blue.second], blue.t);
    };
    const auto sample_plane = [&](int r) RECSAL_INLINE_LAMBDA {
      return interpolate(sample_line(r, green.first), sample_line(r, green.second), green.t);
    };
    store_channels(interpolate(sample_plane(red.first), sample_plane(red.second), red.t), 3, output,
                   area, index);
  }
}

}  // namespace recsal::cpu
