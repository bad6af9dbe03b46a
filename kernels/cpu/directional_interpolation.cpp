// Edge-directed interpolation of a hole. Every chord across the hole interpolates its two
// endpoints, with a weight that is higher if the image is constant along it and varies across it.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "common/float4.h"
#include "cpu/kernels.h"

namespace recsal::cpu {
namespace {

// Chords in every direction start at edges. Elsewhere, one direction in COARSE_STRIDE is enough.
constexpr int DIRECTION_COUNT = 192, COARSE_STRIDE = 6;
constexpr float MIN_LINE_STRENGTH = 1.3f;  // contrast over mismatch
constexpr float MIN_EDGE_CONTRAST = 16;    // in gray levels
constexpr float PI = 3.14159265f;
constexpr float ENDPOINT_STEP_PX = 0.7f, NEAR_STEP_PX = 2.5f, FAR_STEP_PX = 5, LATERAL_STEP_PX = 3;
// In gray levels.
constexpr float MISMATCH_FLOOR = 4, CONTRAST_FLOOR = 20, MAX_CONTRAST = 100,
                ONE_SIDED_MISMATCH = 10;
constexpr float ONE_SIDED_CONTRAST_FACTOR = 0.7f, ONE_SIDED_LENGTH_FACTOR = 1.5f;
constexpr float AXIS_ALIGNED_WEIGHT = 5;  // horizons, walls and poles are the most common lines

float compute_color_distance(Float4 a, Float4 b) {
  const Float4 difference = a + b * -1.f;
  return std::sqrt(dot(difference, difference * Float4{1, 1, 1, 0}) / 3);
}

// The largest color difference between (x, y) and a pixel of its 5x5 window.
float measure_contrast(const float* features, Size size, int x, int y) {
  const auto load = [&](int dx, int dy) {
    const std::size_t row = clamp(y + dy, 0, size.height - 1),
                      column = clamp(x + dx, 0, size.width - 1);
    return load_float4(features + FEATURE_COUNT * (row * size.width + column));
  };
  float contrast = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      contrast = std::max(contrast, compute_color_distance(load(0, 0), load(dx, dy)));
  return contrast;
}

struct Endpoint {
  Float4 value;  // the others are smoothed, to tolerate a slightly wrong direction
  Float4 center, left, right;
  float mismatch, contrast;  // along and across the chord
  bool has_known_sides;
};

// Scan lines of one direction. `u` is the coordinate on its major axis, and `v` on the other.
class Scanner {
 public:
  Scanner(const float* features, const float* smoothed, const std::uint8_t* states, Size size,
          int direction_index)
      : features(features), smoothed(smoothed), states(states), size(size) {
    const float angle = PI * direction_index / DIRECTION_COUNT;
    const float cosine = std::cos(angle), sine = std::sin(angle);
    is_steep = std::abs(sine) > std::abs(cosine);
    slope = is_steep ? cosine / sine : sine / cosine;
    step_length = std::sqrt(1 + slope * slope);
    dx = (is_steep ? slope : 1) / step_length, dy = (is_steep ? 1 : slope) / step_length;
    direction_weight = 2 * direction_index % DIRECTION_COUNT ? 1 : AXIS_ALIGNED_WEIGHT;
    is_coarse = direction_index % COARSE_STRIDE == 0;
    u_count = is_steep ? size.height : size.width, v_count = is_steep ? size.width : size.height;
    for (int u = 0; u < u_count; ++u) shifts.push_back(int(std::lrint(u * slope)));
  }

  // Adds every chord that starts at one of `boundary`, the hole pixels that touch a non-hole pixel.
  void accumulate(const std::vector<std::pair<int, int>>& boundary, float* sums) const {
    for (const auto& [x, y] : boundary) {
      const int first = is_steep ? y : x, v = (is_steep ? x : y) - shifts[first];
      if (get_state(first - 1, v) == HOLE) continue;
      int end = first + 1;
      while (get_state(end, v) == HOLE) ++end;
      accumulate_chord(first - 1, end, v, sums);
    }
  }

 private:
  std::size_t get_index(int u, int v) const {
    v += shifts[u];
    return is_steep ? std::size_t(u) * size.width + v : std::size_t(v) * size.width + u;
  }

  std::uint8_t get_state(int u, int v) const {
    const bool is_inside = u >= 0 && u < u_count && unsigned(v + shifts[u]) < unsigned(v_count);
    return is_inside ? states[get_index(u, v)] : std::uint8_t(IGNORED);
  }

  Float4 sample(const float* image, float x, float y) const {
    const InterpolationIndex column = locate_nodes(x, size.width),
                             row = locate_nodes(y, size.height);
    const auto sample_row = [&](int index) {
      const float* values = image + FEATURE_COUNT * std::size_t(index) * size.width;
      return load_float4(values + FEATURE_COUNT * column.first) * (1 - column.t) +
             load_float4(values + FEATURE_COUNT * column.second) * column.t;
    };
    return sample_row(row.first) * (1 - row.t) + sample_row(row.second) * row.t;
  }

  // `sign` points away from the hole.
  std::optional<Endpoint> measure_endpoint(int u, int v, float sign) const {
    if (get_state(u, v) != KNOWN) return {};
    const float x = is_steep ? v + u * slope : u, y = is_steep ? u : v + u * slope;
    const auto sample_along = [&](float along, float across) {
      return sample(smoothed, x + sign * along * dx - across * dy,
                    y + sign * along * dy + across * dx);
    };
    const Float4 center = sample_along(ENDPOINT_STEP_PX, 0), outer = sample_along(NEAR_STEP_PX, 0);
    const Float4 left = sample_along(NEAR_STEP_PX, LATERAL_STEP_PX),
                 right = sample_along(NEAR_STEP_PX, -LATERAL_STEP_PX);
    const auto is_known = [&](float across) {
      const int column = int(std::lrint(x + sign * FAR_STEP_PX * dx - across * dy)),
                row = int(std::lrint(y + sign * FAR_STEP_PX * dy + across * dx));
      return states[std::size_t(clamp(row, 0, size.height - 1)) * size.width +
                    clamp(column, 0, size.width - 1)] == KNOWN;
    };
    return Endpoint{
        sample(features, x, y),
        center,
        left,
        right,
        (compute_color_distance(center, outer) +
         compute_color_distance(center, sample_along(FAR_STEP_PX, 0))) /
            2,
        (compute_color_distance(outer, left) + compute_color_distance(outer, right)) / 2,
        is_known(FAR_STEP_PX) && is_known(-FAR_STEP_PX)};
  }

  // `begin` and `end` are the pixels on either side of the chord.
  void accumulate_chord(int begin, int end, int v, float* sums) const {
    const std::optional<Endpoint> first = measure_endpoint(begin, v, -1),
                                  last = measure_endpoint(end, v, 1);
    if (!first && !last) return;
    const Endpoint &a = first ? *first : *last, &b = last ? *last : *first;
    float length = (end - begin) * step_length, contrast = std::min(a.contrast, b.contrast);
    float mismatch = (a.mismatch + b.mismatch) / 2;
    if (first && last) {
      mismatch +=
          (compute_color_distance(a.center, b.center) + compute_color_distance(a.left, b.left) +
           compute_color_distance(a.right, b.right)) /
          3;
    } else {
      mismatch = 2 * mismatch + ONE_SIDED_MISMATCH;
      // An edge that runs along the hole's boundary belongs to an adjacent object. Extending it
      // would draw rays from that object's corners.
      if (!a.has_known_sides) mismatch += a.contrast, contrast = 0;
      contrast *= ONE_SIDED_CONTRAST_FACTOR, length *= ONE_SIDED_LENGTH_FACTOR;
    }
    contrast = std::min(contrast, MAX_CONTRAST), mismatch += MISMATCH_FLOOR;
    const float quality = (contrast + CONTRAST_FLOOR) / mismatch;
    const float strength = contrast / mismatch, excess = strength / MIN_LINE_STRENGTH;
    if (!is_coarse && excess < 1) return;
    // One chord along a thin line must outweigh all those that cross it.
    const float line_weight =
        (is_coarse ? direction_weight : 0) + excess * excess * excess * excess;
    const float weight = line_weight * quality * quality * quality / (length * length);
    const float edge_strength = weight * strength;
    const Float4 increment = (b.value + a.value * -1.f) * (weight / (end - begin));
    Float4 value = a.value * weight;
    for (int u = begin + 1; u < end; ++u) {
      float* sum = sums + DIRECTIONAL_CHANNEL_COUNT * get_index(u, v);
      value = value + increment;
      const Float4 total = load_float4(sum) + value;
      memcpy(sum, &total, sizeof total);
      sum[FEATURE_COUNT] += edge_strength, sum[FEATURE_COUNT + 1] += weight;
    }
  }

  const float *features, *smoothed;
  const std::uint8_t* states;
  Size size;
  bool is_steep, is_coarse;
  float slope, step_length, dx, dy, direction_weight;
  int u_count, v_count;
  std::vector<int> shifts;  // of `v` at each `u`
};

}  // namespace

void interpolate_directions(const float* features, const float* smoothed,
                            const std::uint8_t* states, Size size, float* sums) {
  const auto is_hole = [&](int x, int y) {
    return x >= 0 && y >= 0 && x < size.width && y < size.height &&
           states[std::size_t(y) * size.width + x] == HOLE;
  };
  std::vector<std::pair<int, int>> boundary, edge_boundary;
  for (int y = 0; y < size.height; ++y)
    for (int x = 0; x < size.width; ++x) {
      if (!is_hole(x, y)) continue;
      bool is_interior = true;
      for (int i = 0; i < 9; ++i) is_interior &= is_hole(x + i % 3 - 1, y + i / 3 - 1);
      if (is_interior) continue;
      boundary.emplace_back(x, y);
      if (measure_contrast(smoothed, size, x, y) > MIN_EDGE_CONTRAST)
        edge_boundary.emplace_back(x, y);
    }
  for (int direction_index = 0; direction_index < DIRECTION_COUNT; ++direction_index)
    Scanner(features, smoothed, states, size, direction_index)
        .accumulate(direction_index % COARSE_STRIDE ? edge_boundary : boundary, sums);
}

}  // namespace recsal::cpu
