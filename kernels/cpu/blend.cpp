#include "ops/blend.h"

#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

template <class Sample>
RECSAL_TARGET_CLONES void blend(const InterleavedImage<Sample>& image, const float* edited,
                                const float* alpha, Sample* output, RowRange rows) {
  const std::size_t width = image.size.width, area = image.size.area();
  const std::size_t begin = rows.begin * width, end = rows.end * width;
  const Sample* pixels = image.pixels;
  const auto blend_rows = [&](std::size_t band_count, int channel_count) RECSAL_INLINE_LAMBDA {
    RECSAL_IVDEP
    for (std::size_t index = begin; index < end; ++index)
      for (int c = 0; c < channel_count; ++c)
        output[index * band_count + c] =
            blend_sample(pixels[index * band_count + c], edited[c * area + index], alpha[index]);
  };
  if (image.band_count == 3 && image.channel_count == 3) {
    blend_rows(3, 3);  // constants let the loop vectorize
  } else {
    std::copy(pixels + begin * image.band_count, pixels + end * image.band_count,
              output + begin * image.band_count);
    blend_rows(image.band_count, image.channel_count);
  }
}

#define RECSAL_INSTANTIATE(Sample)                                                          \
  template void blend(const InterleavedImage<Sample>&, const float*, const float*, Sample*, \
                      RowRange)
RECSAL_FOR_EACH_SAMPLE(RECSAL_INSTANTIATE);

}  // namespace recsal::cpu
