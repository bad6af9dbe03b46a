#include <vector>

#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

template <class Sample>
RECSAL_TARGET_CLONES void copy_patches(const InterleavedImage<Sample>& source,
                                       const OffsetField& field, int left, int top, float* output,
                                       Size size, RowRange rows) {
  std::vector<InterpolationIndex> columns(size.width);
  for (int x = 0; x < size.width; ++x) columns[x] = field.transform.column(x);
  const InterleavedImage<Sample> image = source;
  const std::size_t area = size.area();
  for (int y = rows.begin; y < rows.end; ++y) {
    const InterpolationIndex row = field.transform.row(y);
    const std::int64_t source_y = std::int64_t(top) + y;
    float* output_row = output + std::size_t(y) * size.width;
    for (int x = 0; x < size.width;) {
      const int node = columns[x].first;
      const OffsetCell cell(field, row, columns[x]);
      const bool is_uniform = cell.is_uniform();
      const std::int64_t dx = cell.get_offset(0), dy = cell.get_offset(1);
      for (; x < size.width && columns[x].first == node; ++x)
        store_channels(is_uniform ? image.load_clamped(left + dx + x, source_y + dy)
                                  : cell.copy_pixel(image, left + x, source_y, columns[x].t),
                       image.channel_count, output_row, area, x);
    }
  }
}

#define RECSAL_INSTANTIATE(Sample)                                                          \
  template void copy_patches(const InterleavedImage<Sample>&, const OffsetField&, int, int, \
                             float*, Size, RowRange)
RECSAL_FOR_EACH_SAMPLE(RECSAL_INSTANTIATE);

}  // namespace recsal::cpu
