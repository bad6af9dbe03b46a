#include "ops/warp.h"

#include <vector>

#include "cpu/kernels.h"
#include "cpu/row_upsampler.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {
namespace {

// The source taps of one row. Computing them separately from the sampling lets the loop vectorize.
struct RowTaps {
  std::vector<float> dx, dy;
  std::vector<Taps> taps_x, taps_y;

  explicit RowTaps(int width) : dx(width), dy(width), taps_x(width), taps_y(width) {}

  RECSAL_INLINE void compute(const RowUpsampler& upsampler, const float* grid, Size source_size,
                             int y) {
    upsampler.forward(grid, 0, y, dx.data());
    upsampler.forward(grid, 1, y, dy.data());
    const int width = int(dx.size());
    RECSAL_IVDEP
    for (int x = 0; x < width; ++x) {
      const Taps horizontal = compute_taps(x + dx[x], source_size.width),
                 vertical = compute_taps(y + dy[x], source_size.height);
      taps_x[x].first = horizontal.first, taps_x[x].t = horizontal.t,
      taps_y[x].first = vertical.first, taps_y[x].t = vertical.t;
    }
  }
};

}  // namespace

RECSAL_TARGET_CLONES void warp(const float* source, Size source_size, const float* grid,
                               GridTransform transform, float* output, Size size, RowRange rows) {
  const RowUpsampler upsampler(transform, size.width);
  RowTaps taps(size.width);
  for (int y = rows.begin; y < rows.end; ++y) {
    taps.compute(upsampler, grid, source_size, y);
    float* row = output + y * size.width;
    for (int x = 0; x < size.width; ++x)
      store(warp_pixel(source, source_size, taps.taps_x[x], taps.taps_y[x]), row, size.area(), x);
  }
}

RECSAL_TARGET_CLONES void warp_backward(const float* source, Size source_size, const float* grid,
                                        GridTransform transform, const float* gradient, Size size,
                                        RowRange rows, float* grad_grid) {
  const RowUpsampler upsampler(transform, size.width);
  RowTaps taps(size.width);
  std::vector<float> grad_x(size.width), grad_y(size.width);
  for (int y = rows.begin; y < rows.end; ++y) {
    taps.compute(upsampler, grid, source_size, y);
    const float* row = gradient + y * size.width;
    for (int x = 0; x < size.width; ++x)
      warp_pixel_backward(source, source_size, taps.taps_x[x], taps.taps_y[x],
                          load(row, size.area(), x), grad_x[x], grad_y[x]);
    upsampler.backward(grad_x.data(), 0, y, grad_grid);
    upsampler.backward(grad_y.data(), 1, y, grad_grid);
  }
}

}  // namespace recsal::cpu
