// PatchMatch (Barnes et al. 2009) and patch voting (Wexler et al. 2007), one cell or pixel at a
// time.
//
// A cell is a target patch on a regular grid. Each pass reads the previous field and writes a new
// one, and random numbers are hashes of the cell index, so no result depends on the order of cells.
// Costs and votes are integers, so the CPU and the GPU agree bit for bit.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "common/scalar_math.h"

namespace recsal {

constexpr int PATCH_SIZE = 8;
constexpr int FEATURE_COUNT = 4;  // red, green, blue and texture energy
constexpr int PATCH_ROW_LENGTH = PATCH_SIZE * FEATURE_COUNT;
constexpr int PATCH_LENGTH = PATCH_SIZE * PATCH_ROW_LENGTH;
constexpr int MAX_PIXEL_WEIGHT = 63;  // keeps the weighted sum of squares within 31 bits
constexpr int COST_SCALE = 16;        // cost units in one RMS gray level
constexpr int INVALID_SOURCE = 0xffff;
constexpr int INVALID_COST = 1 << 30;

// The source of one cell, relative to the cell's own patch.
struct Match {
  std::int32_t dx, dy, cost;
};

// Cell (row, column) is the patch whose top left pixel is (x0, y0) + stride * (column, row).
struct CellGrid {
  int rows, columns, x0, y0, stride;
};

// One pyramid level. Every array is (height, width), and `features` has FEATURE_COUNT channels.
struct PatchLevel {
  const std::uint8_t* features;
  int height, width;
  CellGrid grid;
  const std::uint8_t* cell_weights;  // (rows, columns); 0 marks an inactive cell

  RECSAL_INLINE bool contains_patch(std::int64_t x, std::int64_t y) const {
    return x >= 0 && y >= 0 && x <= width - PATCH_SIZE && y <= height - PATCH_SIZE;
  }
  RECSAL_INLINE std::size_t get_index(int x, int y) const { return std::size_t(y) * width + x; }
};

struct SearchOptions {
  const std::uint8_t* pixel_weights;     // of each pixel in a target patch
  const std::uint16_t* source_costs;     // of each source patch, at its top left pixel
  int default_x, default_y;              // a valid source, for a cell with no valid candidate
  int jump;                              // the distance in cells of the far neighbors
  int radius;                            // of the first random sample, in pixels
  int distance_cost_x, distance_cost_y;  // per 256 pixels of offset
  int incoherence_cost;                  // per adjacent cell with another offset
  std::uint32_t seed;
};

RECSAL_INLINE std::uint32_t hash_integer(std::uint32_t value) {
  value = (value ^ value >> 16) * 0x7feb352du;
  value = (value ^ value >> 15) * 0x846ca68bu;
  return value ^ value >> 16;
}

// The search state of one cell. Its arrays are contiguous, so that the distance vectorizes.
class CellSearch {
 public:
  RECSAL_INLINE CellSearch(const PatchLevel& level, const SearchOptions& options, int x, int y)
      : level(level), options(options), x(x), y(y) {
    std::uint8_t patch[PATCH_LENGTH], pixel_weights[PATCH_SIZE * PATCH_SIZE];
    load_patch(x, y, patch);
    for (int row = 0; row < PATCH_SIZE; ++row)
      memcpy(pixel_weights + row * PATCH_SIZE, options.pixel_weights + level.get_index(x, y + row),
             PATCH_SIZE);
    std::uint32_t repeated[PATCH_SIZE * PATCH_SIZE], weight_sum = 1;
    for (int i = 0; i < PATCH_SIZE * PATCH_SIZE; ++i) {
      const std::uint32_t weight = pixel_weights[i] & MAX_PIXEL_WEIGHT;
      repeated[i] = weight * 0x01010101u;
      weight_sum += weight;
    }
    const auto* channel_weights = reinterpret_cast<const std::uint8_t*>(repeated);
    for (int i = 0; i < PATCH_LENGTH; ++i) target[i] = patch[i], weights[i] = channel_weights[i];
    normalization = float(COST_SCALE * COST_SCALE) / float(FEATURE_COUNT * weight_sum);
  }

  RECSAL_INLINE void add_neighbor(Match neighbor) { neighbors[neighbor_count++] = neighbor; }

  // Replace `best` if the source at this offset is valid and costs less.
  RECSAL_INLINE void try_offset(std::int64_t dx, std::int64_t dy) {
    if (!level.contains_patch(x + dx, y + dy)) return;
    if (best.cost != INVALID_COST && dx == best.dx && dy == best.dy) return;
    const int source_cost = options.source_costs[level.get_index(int(x + dx), int(y + dy))];
    if (source_cost == INVALID_SOURCE) return;
    std::int64_t penalty = source_cost + ((dx < 0 ? -dx : dx) * options.distance_cost_x +
                                          (dy < 0 ? -dy : dy) * options.distance_cost_y) /
                                             256;
    for (int i = 0; i < neighbor_count; ++i)
      penalty += neighbors[i].dx != dx || neighbors[i].dy != dy ? options.incoherence_cost : 0;
    if (penalty >= best_total) return;
    const int cost = compute_distance(int(x + dx), int(y + dy));
    if (cost + penalty < best_total) best = {int(dx), int(dy), cost}, best_total = cost + penalty;
  }

  Match best{0, 0, INVALID_COST};  // its cost is the patch distance, without penalties

 private:
  RECSAL_INLINE void load_patch(int left, int top, std::uint8_t* patch) const {
    RECSAL_UNROLL
    for (int row = 0; row < PATCH_SIZE; ++row)
      memcpy(patch + row * PATCH_ROW_LENGTH,
             level.features + FEATURE_COUNT * level.get_index(left, top + row), PATCH_ROW_LENGTH);
  }

  // The weighted RMS difference from the target patch.
  RECSAL_INLINE int compute_distance(int left, int top) const {
    std::uint8_t source[PATCH_LENGTH];
    load_patch(left, top, source);
    int sum = 0;
    for (int i = 0; i < PATCH_LENGTH; ++i) {
      const std::int16_t difference = target[i] - source[i];
      sum += std::int16_t(difference * weights[i]) * difference;
    }
    return int(sqrtf(float(sum) * normalization));
  }

  const PatchLevel& level;
  const SearchOptions& options;
  int x, y;
  std::int16_t target[PATCH_LENGTH], weights[PATCH_LENGTH];
  float normalization;
  Match neighbors[4];
  int neighbor_count = 0;
  std::int64_t best_total = INT64_MAX;
};

// One pass over an active cell: its own match, its neighbors', then random ones at shrinking radii.
RECSAL_INLINE Match search_cell(const PatchLevel& level, const SearchOptions& options,
                                const Match* field, int row, int column) {
  const CellGrid grid = level.grid;
  const int index = row * grid.columns + column;
  const int x = grid.x0 + grid.stride * column, y = grid.y0 + grid.stride * row;

  Match candidates[9] = {field[index]};
  int candidate_count = 1;
  CellSearch search(level, options, x, y);
  for (int i = 0; i < 8; ++i) {
    const int distance = (i < 4 ? 1 : options.jump) * (i & 1 ? 1 : -1);
    const int r = row + (i & 2 ? distance : 0), c = column + (i & 2 ? 0 : distance);
    if (r < 0 || c < 0 || r >= grid.rows || c >= grid.columns ||
        !level.cell_weights[r * grid.columns + c])
      continue;
    const Match neighbor = field[r * grid.columns + c];
    if (i < 4) search.add_neighbor(neighbor);
    bool is_new = true;
    for (int j = 0; j < candidate_count; ++j)
      is_new &= candidates[j].dx != neighbor.dx || candidates[j].dy != neighbor.dy;
    if (is_new) candidates[candidate_count++] = neighbor;
  }
  for (int i = 0; i < candidate_count; ++i) search.try_offset(candidates[i].dx, candidates[i].dy);

  std::uint32_t random = hash_integer(options.seed * 0x9e3779b9u + index);
  // Along a line or a periodic pattern, a multiple of an offset matches where the offset itself
  // points into the hole.
  const Match sample = candidates[random % candidate_count];
  search.try_offset(2 * std::int64_t(sample.dx), 2 * std::int64_t(sample.dy));
  for (int radius = options.radius; radius > 0; radius /= 2) {
    random = hash_integer(random + 1);
    const std::int64_t span = 2 * std::int64_t(radius) + 1;
    search.try_offset(search.best.dx + ((random & 0xffff) * span >> 16) - radius,
                      search.best.dy + ((random >> 16) * span >> 16) - radius);
  }
  if (search.best.cost == INVALID_COST)
    search.try_offset(std::int64_t(options.default_x) - x, std::int64_t(options.default_y) - y);
  return search.best;
}

struct VoteOptions {
  const std::uint8_t* mask;         // non-zero at the pixels to replace
  const std::uint8_t* window;       // (PATCH_SIZE,): a patch's separable weights
  const std::uint8_t* guide_alpha;  // null, or the opacity of `features` over the vote
};

// The weighted mean of the source pixels of the cells that overlap pixel (x, y).
RECSAL_INLINE void vote_pixel(const PatchLevel& level, const VoteOptions& options,
                              const Match* field, int x, int y, std::uint8_t* result) {
  const CellGrid grid = level.grid;
  const int u = x - grid.x0, v = y - grid.y0;
  if (u < 0 || v < 0) return;
  const int first_column = u < PATCH_SIZE ? 0 : (u - PATCH_SIZE) / grid.stride + 1;
  const int first_row = v < PATCH_SIZE ? 0 : (v - PATCH_SIZE) / grid.stride + 1;
  const int last_column = clamp(u / grid.stride, 0, grid.columns - 1);
  const int last_row = clamp(v / grid.stride, 0, grid.rows - 1);
  // Two channels in each accumulator: 64 votes of weight 15 * 15 * 255 times 255 fit in 32 bits.
  std::uint64_t even = 0, odd = 0;
  std::uint32_t total = 0;
  for (int row = first_row; row <= last_row; ++row) {
    const std::uint32_t row_weight = options.window[v - row * grid.stride] & 15;
    for (int column = first_column; column <= last_column; ++column) {
      const int index = row * grid.columns + column;
      const std::uint32_t weight =
          row_weight * (options.window[u - column * grid.stride] & 15) * level.cell_weights[index];
      const std::int64_t source_x = std::int64_t(x) + field[index].dx,
                         source_y = std::int64_t(y) + field[index].dy;
      if (!weight || std::uint64_t(source_x) >= std::uint64_t(level.width) ||
          std::uint64_t(source_y) >= std::uint64_t(level.height))
        continue;
      const std::uint8_t* source =
          level.features + FEATURE_COUNT * level.get_index(int(source_x), int(source_y));
      even += weight * (source[0] | std::uint64_t(source[2]) << 32);
      odd += weight * (source[1] | std::uint64_t(source[3]) << 32);
      total += weight;
    }
  }
  if (!total) return;
  const std::uint32_t sums[FEATURE_COUNT] = {std::uint32_t(even), std::uint32_t(odd),
                                             std::uint32_t(even >> 32), std::uint32_t(odd >> 32)};
  const std::size_t pixel = level.get_index(x, y);
  const std::uint32_t alpha = options.guide_alpha ? options.guide_alpha[pixel] : 0;
  for (int c = 0; c < FEATURE_COUNT; ++c) {
    const std::uint32_t vote = (sums[c] + total / 2) / total,
                        guide = level.features[FEATURE_COUNT * pixel + c];
    result[c] = std::uint8_t((vote * (255 - alpha) + guide * alpha + 127) / 255);
  }
}

}  // namespace recsal
