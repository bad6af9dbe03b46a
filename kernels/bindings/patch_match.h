// Python bindings of ops/patch_match.h. Every shape is validated before a kernel runs.
#pragma once

#include <optional>

#include "bindings/arrays.h"

namespace recsal::bindings {

using CellOrigin = std::array<int, 3>;  // x0, y0, stride

constexpr int SEARCH_CELL_COST_PIXELS = 64;  // one cell's work, in pixels of a simple kernel
constexpr int VOTE_PIXEL_COST_PIXELS = 2;

template <class Bytes, class Integers>
PatchLevel create_patch_level(const Bytes& features, const Bytes& cell_weights, CellOrigin origin,
                              const Integers& field) {
  check_shape("features", features, {ANY, ANY, FEATURE_COUNT});
  check_shape("cell_weights", cell_weights, {ANY, ANY});
  check_shape("field", field, {cell_weights.shape(0), cell_weights.shape(1), 3});
  if (features.size() > INT32_MAX)
    throw py::value_error("features must have at most INT32_MAX elements");
  const CellGrid grid{get_dimension(cell_weights, 0), get_dimension(cell_weights, 1), origin[0],
                      origin[1], origin[2]};
  const PatchLevel level{features.data(), get_dimension(features, 0), get_dimension(features, 1),
                         grid, cell_weights.data()};
  const std::int64_t stride = grid.stride;
  if (stride < 1 || stride > PATCH_SIZE || !level.contains_patch(grid.x0, grid.y0) ||
      !level.contains_patch(grid.x0 + stride * (grid.columns - 1),
                            grid.y0 + stride * (grid.rows - 1)))
    throw py::value_error("origin must place every cell inside features, with a stride in [1, 8]");
  return level;
}

template <class Array, class Bytes = ArrayOf<Array, std::uint8_t>,
          class Integers = ArrayOf<Array, std::int32_t>>
Integers search_patches(const Bytes& features, const Bytes& cell_weights, CellOrigin origin,
                        const Integers& field, const Bytes& pixel_weights,
                        const ArrayOf<Array, std::uint16_t>& source_costs,
                        std::array<int, 2> default_source, std::uint16_t jump, std::uint16_t radius,
                        std::array<std::uint16_t, 2> distance_costs, std::uint16_t incoherence_cost,
                        std::uint32_t seed, [[maybe_unused]] int threads) {
  const PatchLevel level = create_patch_level(features, cell_weights, origin, field);
  check_shape("pixel_weights", pixel_weights, {level.height, level.width});
  check_shape("source_costs", source_costs, {level.height, level.width});
  const SearchOptions options{pixel_weights.data(),
                              source_costs.data(),
                              default_source[0],
                              default_source[1],
                              jump,
                              radius,
                              distance_costs[0],
                              distance_costs[1],
                              incoherence_cost,
                              seed};
  Integers output(get_shape(field));
  const auto* matches = reinterpret_cast<const Match*>(field.data());
  auto* results = reinterpret_cast<Match*>(output.mutable_data());
  if constexpr (is_device_array<Array>) {
    cuda::search_patches(DeviceArray::get_current_stream(), level, options, matches, results);
  } else {
    py::gil_scoped_release release_gil;
    RowPartition(1, {level.grid.rows, level.grid.columns * SEARCH_CELL_COST_PIXELS})
        .run(threads, [&](size_t, RowRange rows, size_t) {
          cpu::search_patches(level, options, matches, results, rows);
        });
  }
  return output;
}

template <class Array, class Bytes = ArrayOf<Array, std::uint8_t>>
Bytes vote_patches(const Bytes& features, const Bytes& cell_weights, CellOrigin origin,
                   const ArrayOf<Array, std::int32_t>& field, const Bytes& mask,
                   const Bytes& window, const std::optional<Bytes>& guide_alpha,
                   [[maybe_unused]] int threads) {
  const PatchLevel level = create_patch_level(features, cell_weights, origin, field);
  check_shape("mask", mask, {level.height, level.width});
  check_shape("window", window, {PATCH_SIZE});
  if (guide_alpha) check_shape("guide_alpha", *guide_alpha, {level.height, level.width});
  const VoteOptions options{mask.data(), window.data(),
                            guide_alpha ? guide_alpha->data() : nullptr};
  Bytes output(get_shape(features));
  const auto* matches = reinterpret_cast<const Match*>(field.data());
  std::uint8_t* results = output.mutable_data();
  if constexpr (is_device_array<Array>) {
    cuda::vote_patches(DeviceArray::get_current_stream(), level, options, matches, results);
  } else {
    py::gil_scoped_release release_gil;
    RowPartition(1, {level.height, level.width * VOTE_PIXEL_COST_PIXELS})
        .run(threads, [&](size_t, RowRange rows, size_t) {
          cpu::vote_patches(level, options, matches, results, rows);
        });
  }
  return output;
}

template <class Array>
void register_patch_match(py::module_& module) {
  module.def("search_patches", &search_patches<Array>, "features"_a, "cell_weights"_a, "origin"_a,
             "field"_a, "pixel_weights"_a, "source_costs"_a, "default_source"_a, "jump"_a,
             "radius"_a, "distance_costs"_a, "incoherence_cost"_a, "seed"_a, "threads"_a = 1);
  module.def("vote_patches", &vote_patches<Array>, "features"_a, "cell_weights"_a, "origin"_a,
             "field"_a, "mask"_a, "window"_a, "guide_alpha"_a, "threads"_a = 1);
}

}  // namespace recsal::bindings
