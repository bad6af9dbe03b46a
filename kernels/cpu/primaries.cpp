#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

RECSAL_TARGET_CLONES void convert_primaries(const float* pixels, const float* matrix, float* output,
                                            std::size_t pixel_count) {
  constexpr std::size_t BLOCK_PIXEL_COUNT = 512;
  float linear[3 * BLOCK_PIXEL_COUNT], mixed[3 * BLOCK_PIXEL_COUNT], m[9];
  std::copy_n(matrix, 9, m);
  for (std::size_t first = 0; first < pixel_count; first += BLOCK_PIXEL_COUNT) {
    const std::size_t count = std::min(BLOCK_PIXEL_COUNT, pixel_count - first);
    for (std::size_t i = 0; i < 3 * count; ++i) linear[i] = decode_srgb(pixels[3 * first + i]);
    for (std::size_t i = 0; i < count; ++i) {
      RECSAL_UNROLL
      for (int c = 0; c < 3; ++c)
        mixed[3 * i + c] = m[3 * c] * linear[3 * i] + m[3 * c + 1] * linear[3 * i + 1] +
                           m[3 * c + 2] * linear[3 * i + 2];
    }
    for (std::size_t i = 0; i < 3 * count; ++i) output[3 * first + i] = encode_srgb(mixed[i]);
  }
}

}  // namespace recsal::cpu
