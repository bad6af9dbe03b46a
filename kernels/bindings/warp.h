// Python bindings of ops/warp.h. Every shape is validated before a kernel runs.
#pragma once

#include "bindings/arrays.h"

namespace recsal::bindings {

template <class Array>
void check_warp(const Array& source, const Array& grid) {
  check_shape("source", source, {ANY, 3, ANY, ANY});
  check_shape("grid", grid, {source.shape(0), 2, ANY, ANY});
}

template <class Array>
Array warp(const Array& source, const Array& grid, TransformTuple transform,
           std::array<int, 2> shape, [[maybe_unused]] int threads) {
  check_warp(source, grid);
  if (shape[0] < 1 || shape[1] < 1)
    throw py::value_error("shape must be positive, got (" + std::to_string(shape[0]) + ", " +
                          std::to_string(shape[1]) + ")");
  Array output(Shape{source.shape(0), 3, shape[0], shape[1]});
  check_shape("output", output, {ANY, 3, ANY, ANY});
  if constexpr (is_device_array<Array>)
    cuda::warp(create_launch_config(output), source.data(), get_size(source), grid.data(),
               create_grid_transform(grid, transform), output.data());
  else
    for_each_row_range(output, threads, [&](size_t n, RowRange rows) {
      cpu::warp(get_item(source, n), get_size(source), get_item(grid, n),
                create_grid_transform(grid, transform), get_item(output, n), get_size(output),
                rows);
    });
  return output;
}

template <class Array>
Array warp_backward(const Array& source, const Array& grid, TransformTuple transform,
                    const Array& gradient, [[maybe_unused]] int threads) {
  check_warp(source, grid);
  check_shape("gradient", gradient, {source.shape(0), 3, ANY, ANY});
  if constexpr (is_device_array<Array>)
    return reduce_on_cuda(grid, [&](double* grad_grid) {
      cuda::warp_backward(create_launch_config(gradient), source.data(), get_size(source),
                          grid.data(), create_grid_transform(grid, transform), gradient.data(),
                          grad_grid);
    });
  else
    return reduce_row_ranges(
        gradient, grid, threads, [&](size_t n, RowRange rows, float* grad_grid) {
          cpu::warp_backward(get_item(source, n), get_size(source), get_item(grid, n),
                             create_grid_transform(grid, transform), get_item(gradient, n),
                             get_size(gradient), rows, grad_grid);
        });
}

template <class Array>
void register_warp(py::module_& module) {
  module.def("warp", &warp<Array>, "source"_a, "grid"_a, "transform"_a, "shape"_a, "threads"_a = 1);
  module.def("warp_backward", &warp_backward<Array>, "source"_a, "grid"_a, "transform"_a,
             "gradient"_a, "threads"_a = 1);
}

}  // namespace recsal::bindings
