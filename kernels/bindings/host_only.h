// Python bindings of the kernels that only prepare an operator, and so run on the host.
#pragma once

#include "bindings/arrays.h"

namespace recsal::bindings {

constexpr int MAX_LUT_NODE_COUNT = 256;

inline HostArray apply_lut(const HostArray& lut, const HostArray& srgb) {
  check_shape("lut", lut, {ANY, ANY, ANY, 3});
  const int node_count = std::min(get_dimension(lut, 0), MAX_LUT_NODE_COUNT);
  check_shape("lut", lut, {node_count, node_count, node_count, 3});
  check_shape("srgb", srgb, {1, 3, ANY, ANY});
  HostArray output(get_shape(srgb));
  float* results = output.mutable_data();
  {
    py::gil_scoped_release release_gil;
    cpu::apply_lut(lut.data(), node_count, srgb.data(), results, get_size(srgb),
                   {0, get_size(srgb).height});
  }
  return output;
}

inline HostArray convert_primaries(const HostArray& pixels, const HostArray& matrix) {
  check_shape("pixels", pixels, {ANY, ANY, 3});
  check_shape("matrix", matrix, {3, 3});
  HostArray output(get_shape(pixels));
  float* results = output.mutable_data();
  {
    py::gil_scoped_release release_gil;
    cpu::convert_primaries(pixels.data(), matrix.data(), results, pixels.size() / 3);
  }
  return output;
}

inline HostArray interpolate_directions(const HostArray& features, const HostArray& smoothed,
                                        const HostArrayOf<std::uint8_t>& states) {
  check_shape("states", states, {ANY, ANY});
  check_shape("features", features, {states.shape(0), states.shape(1), FEATURE_COUNT});
  check_shape("smoothed", smoothed, get_shape(features));
  HostArray sums(Shape{states.shape(0), states.shape(1), cpu::DIRECTIONAL_CHANNEL_COUNT});
  float* results = sums.mutable_data();
  {
    py::gil_scoped_release release_gil;
    std::fill_n(results, sums.size(), 0.f);
    cpu::interpolate_directions(features.data(), smoothed.data(), states.data(), get_size(states),
                                results);
  }
  return sums;
}

inline void register_host_only(py::module_& module) {
  module.def("apply_lut", &apply_lut, "lut"_a, "srgb"_a);
  module.def("convert_primaries", &convert_primaries, "pixels"_a, "matrix"_a);
  module.def("interpolate_directions", &interpolate_directions, "features"_a, "smoothed"_a,
             "states"_a);
}

}  // namespace recsal::bindings
