#include "cuda/launch.cuh"
#include "ops/blend.h"

namespace recsal::cuda {

template <class Sample>
void copy_patches(LaunchConfig config, InterleavedImage<Sample> source, OffsetField field, int left,
                  int top, float* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const InterpolationIndex column = field.transform.column(pixel.x);
    const OffsetCell cell(field, field.transform.row(pixel.y), column);
    store_channels(cell.copy_pixel(source, left + pixel.x, top + pixel.y, column.t),
                   source.channel_count, output, pixel.area, pixel.index);
  });
}

template <class Sample>
void blend(LaunchConfig config, InterleavedImage<Sample> image, const float* edited,
           const float* alpha, Sample* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    for (int band = 0; band < image.band_count; ++band) {
      const size_t index = size_t(pixel.index) * image.band_count + band;
      output[index] =
          band < image.channel_count
              ? blend_sample(image.pixels[index], edited[band * pixel.area + pixel.index],
                             alpha[pixel.index])
              : image.pixels[index];
    }
  });
}

#define RECSAL_INSTANTIATE(Sample)                                                          \
  template void copy_patches(LaunchConfig, InterleavedImage<Sample>, OffsetField, int, int, \
                             float*);                                                       \
  template void blend(LaunchConfig, InterleavedImage<Sample>, const float*, const float*, Sample*)
RECSAL_FOR_EACH_SAMPLE(RECSAL_INSTANTIATE);

}  // namespace recsal::cuda
