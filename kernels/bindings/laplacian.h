// Python bindings of ops/laplacian.h. Every shape is validated before a kernel runs.
#pragma once

#include "bindings/arrays.h"

namespace recsal::bindings {

template <class Array>
void check_bands(const char* name, const Array& image, const Array& bands, const Array& weights) {
  check_shape(name, image, {ANY, ANY, ANY, ANY});
  check_shape("bands", bands,
              {image.shape(0), ANY, image.shape(1), image.shape(2), image.shape(3)});
  check_shape("weights", weights, {image.shape(0), bands.shape(1), ANY, ANY});
}

template <class Array>
Bands view_bands(const float* values, const Array& bands) {
  return {values, get_dimension(bands, 1), get_dimension(bands, 2)};
}

template <class Array>
Array recombine(const Array& image, const Array& bands, const Array& weights,
                TransformTuple transform, [[maybe_unused]] int threads) {
  check_bands("image", image, bands, weights);
  Array output(get_shape(image));
  if constexpr (is_device_array<Array>)
    cuda::recombine(create_launch_config(output), image.data(), view_bands(bands.data(), bands),
                    weights.data(), create_grid_transform(weights, transform), output.data());
  else
    for_each_row_range(output, threads, [&](size_t n, RowRange rows) {
      cpu::recombine(get_item(image, n), view_bands(get_item(bands, n), bands),
                     get_item(weights, n), create_grid_transform(weights, transform),
                     get_item(output, n), get_size(output), rows);
    });
  return output;
}

template <class Array>
Array recombine_backward(const Array& bands, const Array& weights, TransformTuple transform,
                         const Array& gradient, [[maybe_unused]] int threads) {
  check_bands("gradient", gradient, bands, weights);
  if constexpr (is_device_array<Array>)
    return reduce_on_cuda(weights, [&](double* grad_weights) {
      cuda::recombine_backward(create_launch_config(gradient), view_bands(bands.data(), bands),
                               create_grid_transform(weights, transform), gradient.data(),
                               grad_weights);
    });
  else
    return reduce_row_ranges(
        gradient, weights, threads, [&](size_t n, RowRange rows, float* grad_weights) {
          cpu::recombine_backward(view_bands(get_item(bands, n), bands),
                                  create_grid_transform(weights, transform), get_item(gradient, n),
                                  get_size(gradient), rows, grad_weights);
        });
}

template <class Array>
void register_laplacian(py::module_& module) {
  module.def("recombine", &recombine<Array>, "image"_a, "bands"_a, "weights"_a, "transform"_a,
             "threads"_a = 1);
  module.def("recombine_backward", &recombine_backward<Array>, "bands"_a, "weights"_a,
             "transform"_a, "gradient"_a, "threads"_a = 1);
}

}  // namespace recsal::bindings
