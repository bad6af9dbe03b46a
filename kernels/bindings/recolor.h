// Python bindings of ops/recolor.h. Every shape is validated before a kernel runs.
#pragma once

#include "bindings/arrays.h"

namespace recsal::bindings {

template <class Array>
Array to_lab(const Array& srgb, [[maybe_unused]] int threads) {
  check_shape("srgb", srgb, {ANY, 3, ANY, ANY});
  Array output(get_shape(srgb));
  if constexpr (is_device_array<Array>)
    cuda::to_lab(create_launch_config(output), srgb.data(), output.data());
  else
    for_each_row_range(output, threads, [&](size_t n, RowRange rows) {
      cpu::to_lab(get_item(srgb, n), get_item(output, n), get_size(output), rows);
    });
  return output;
}

template <class Array>
void check_recolor(const Array& lab, const Array& grid) {
  check_shape("lab", lab, {ANY, 3, ANY, ANY});
  const py::ssize_t bins = grid.ndim() > 1 ? grid.shape(1) : ANY;
  check_shape("grid", grid, {lab.shape(0), bins, bins, 2, 3});
}

template <class Array>
Array recolor(const Array& lab, const Array& grid, [[maybe_unused]] int threads) {
  check_recolor(lab, grid);
  Array output(get_shape(lab));
  if constexpr (is_device_array<Array>)
    cuda::recolor(create_launch_config(output), lab.data(), grid.data(), get_dimension(grid, 1),
                  output.data());
  else
    for_each_row_range(output, threads, [&](size_t n, RowRange rows) {
      cpu::recolor(get_item(lab, n), get_item(grid, n), get_dimension(grid, 1), get_item(output, n),
                   get_size(output), rows);
    });
  return output;
}

template <class Array>
std::pair<Array, Array> recolor_backward(const Array& lab, const Array& grid, const Array& gradient,
                                         [[maybe_unused]] int threads) {
  check_recolor(lab, grid);
  check_shape("gradient", gradient, {lab.shape(0), 3, lab.shape(2), lab.shape(3)});
  Array grad_lightness(Shape{lab.shape(0), 1, lab.shape(2), lab.shape(3)});
  const auto grad_grid = [&] {
    if constexpr (is_device_array<Array>)
      return reduce_on_cuda(grid, [&](double* total) {
        cuda::recolor_backward(create_launch_config(lab), lab.data(), grid.data(),
                               get_dimension(grid, 1), gradient.data(), grad_lightness.data(),
                               total);
      });
    else
      return reduce_row_ranges(lab, grid, threads, [&](size_t n, RowRange rows, float* partial) {
        cpu::recolor_backward(get_item(lab, n), get_item(grid, n), get_dimension(grid, 1),
                              get_item(gradient, n), get_size(lab), rows,
                              get_item(grad_lightness, n), partial);
      });
  }();
  return {grad_grid, grad_lightness};
}

template <class Array>
void register_recolor(py::module_& module) {
  module.def("to_lab", &to_lab<Array>, "srgb"_a, "threads"_a = 1);
  module.def("recolor", &recolor<Array>, "lab"_a, "grid"_a, "threads"_a = 1);
  module.def("recolor_backward", &recolor_backward<Array>, "lab"_a, "grid"_a, "gradient"_a,
             "threads"_a = 1);
}

}  // namespace recsal::bindings
