// Interleaved (H, W, bands) images in a photo's own sample type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "common/float4.h"
#include "common/planar_image.h"

// Expands MACRO for each sample type.
#define RECSAL_FOR_EACH_SAMPLE(MACRO) \
  MACRO(std::uint8_t);                \
  MACRO(std::uint16_t);               \
  MACRO(float);                       \
  MACRO(double)

namespace recsal {

constexpr int MAX_CHANNEL_COUNT = 4;

template <class Sample>
struct InterleavedImage {
  const Sample* pixels;
  Size size;
  int band_count, channel_count;  // the bands after the color channels hold alpha

  static constexpr float WHITE = std::is_integral_v<Sample> ? float(Sample(-1)) : 1.f;

  // Returns the color channels in [0, 1]. Coordinates are clamped to the image.
  RECSAL_INLINE Float4 load_clamped(std::int64_t x, std::int64_t y) const {
    const Sample* pixel =
        pixels + band_count * (clamp<std::int64_t>(y, 0, size.height - 1) * size.width +
                               clamp<std::int64_t>(x, 0, size.width - 1));
    const auto get_channel = [&](int c) RECSAL_INLINE_LAMBDA {
      return float(pixel[c < channel_count ? c : 0]);
    };
    return Float4{get_channel(0), get_channel(1), get_channel(2), get_channel(3)} * (1 / WHITE);
  }
};

RECSAL_INLINE void store_channels(Float4 color, int channel_count, float* planes, std::size_t area,
                                  std::size_t index) {
  RECSAL_UNROLL
  for (int c = 0; c < MAX_CHANNEL_COUNT; ++c)
    if (c < channel_count) planes[c * area + index] = color[c];
}

}  // namespace recsal
