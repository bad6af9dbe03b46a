// Python bindings of the kernels that read and write a photo's own samples. Every shape is
// validated before a kernel runs.
#pragma once

#include "bindings/arrays.h"

namespace recsal::bindings {

template <class Sample, class Pixels>
InterleavedImage<Sample> create_interleaved_image(const Pixels& pixels, int channel_count) {
  check_shape("pixels", pixels, {ANY, ANY, ANY});
  const int band_count = get_dimension(pixels, 2);
  if (channel_count < 1 || channel_count > std::min(band_count, MAX_CHANNEL_COUNT))
    throw py::value_error("channel_count must be in [1, 4] and at most the number of bands, got " +
                          std::to_string(channel_count));
  return {pixels.data(),
          {get_dimension(pixels, 0), get_dimension(pixels, 1)},
          band_count,
          channel_count};
}

template <class Array, class Sample>
Array copy_patches(const ArrayOf<Array, Sample>& pixels, int channel_count,
                   const ArrayOf<Array, std::int32_t>& offsets, const Array& weights,
                   TransformTuple transform, std::array<int, 4> box, [[maybe_unused]] int threads) {
  const auto source = create_interleaved_image<Sample>(pixels, channel_count);
  check_shape("weights", weights, {ANY, ANY, ANY});
  check_shape("offsets", offsets, {weights.shape(0), weights.shape(1), weights.shape(2), 2});
  if (weights.shape(0) > MAX_LAYER_COUNT)
    throw py::value_error("weights must have at most " + std::to_string(MAX_LAYER_COUNT) +
                          " layers, got " + std::to_string(weights.shape(0)));
  if (box[0] < 0 || box[1] < 0 || box[2] <= box[0] || box[3] <= box[1] ||
      box[2] > source.size.width || box[3] > source.size.height)
    throw py::value_error("box must be non-empty and inside pixels");
  const OffsetField field{offsets.data(),
                          weights.data(),
                          get_dimension(weights, 0),
                          {get_dimension(weights, 1), get_dimension(weights, 2), transform[0],
                           transform[1], transform[2], transform[3]}};
  Array output(Shape{1, channel_count, box[3] - box[1], box[2] - box[0]});
  check_shape("output", output, {1, ANY, ANY, ANY});
  if constexpr (is_device_array<Array>)
    cuda::copy_patches(create_launch_config(output), source, field, box[0], box[1], output.data());
  else
    for_each_row_range(output, threads, [&](size_t, RowRange rows) {
      cpu::copy_patches(source, field, box[0], box[1], get_item(output, 0), get_size(output), rows);
    });
  return output;
}

template <class Array, class Sample>
ArrayOf<Array, Sample> blend(const ArrayOf<Array, Sample>& pixels, const Array& edited,
                             const Array& alpha) {
  check_shape("edited", edited, {1, ANY, ANY, ANY});
  check_shape("pixels", pixels, {edited.shape(2), edited.shape(3), ANY});
  check_shape("alpha", alpha, {edited.shape(2), edited.shape(3)});
  const auto image = create_interleaved_image<Sample>(pixels, get_dimension(edited, 1));
  ArrayOf<Array, Sample> output(get_shape(pixels));
  Sample* results = output.mutable_data();
  if constexpr (is_device_array<Array>)
    cuda::blend(create_launch_config(edited), image, edited.data(), alpha.data(), results);
  else
    for_each_row_range(edited, 1, [&](size_t, RowRange rows) {
      cpu::blend(image, edited.data(), alpha.data(), results, rows);
    });
  return output;
}

template <class Array>
void register_rendering(py::module_& module) {
#define RECSAL_REGISTER(Sample)                                                    \
  module.def("copy_patches", &copy_patches<Array, Sample>, "pixels"_a.noconvert(), \
             "channel_count"_a, "offsets"_a, "weights"_a, "transform"_a, "box"_a,  \
             "threads"_a = 1);                                                     \
  module.def("blend", &blend<Array, Sample>, "pixels"_a.noconvert(), "edited"_a, "alpha"_a)
  RECSAL_FOR_EACH_SAMPLE(RECSAL_REGISTER);
#undef RECSAL_REGISTER
}

}  // namespace recsal::bindings
