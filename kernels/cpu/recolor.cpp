#include "ops/recolor.h"

#include <vector>

#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {
namespace {

// The mapped chroma of one row, and each pixel's grid cell.
struct MappedRow {
  std::vector<ColorCell> cells;
  std::vector<float> a, b;

  explicit MappedRow(int width) : cells(width), a(width), b(width) {}

  RECSAL_INLINE void map(const float* lab, size_t area, const float* grid, int bins) {
    const int width = int(a.size());
    RECSAL_IVDEP
    for (int x = 0; x < width; ++x) {
      const ColorCell cell(load(lab, area, x), bins);
      RECSAL_UNROLL
      for (int corner = 0; corner < 4; ++corner)
        cells[x].node[corner] = cell.node[corner], cells[x].weight[corner] = cell.weight[corner];
    }
    for (int x = 0; x < width; ++x) {
      const Float3 mapped = map_color(load(lab, area, x), cells[x], grid);
      a[x] = mapped.v[1], b[x] = mapped.v[2];
    }
  }
};

}  // namespace

RECSAL_TARGET_CLONES void to_lab(const float* srgb, float* output, Size size, RowRange rows) {
  const size_t area = size.area(), end = rows.end * size.width;
  RECSAL_IVDEP
  for (size_t index = rows.begin * size.width; index < end; ++index)
    store(srgb_to_lab(load(srgb, area, index)), output, area, index);
}

RECSAL_TARGET_CLONES void recolor(const float* lab, const float* grid, int bins, float* output,
                                  Size size, RowRange rows) {
  const size_t area = size.area();
  MappedRow mapped(size.width);
  for (int y = rows.begin; y < rows.end; ++y) {
    const size_t row = y * size.width;
    mapped.map(lab + row, area, grid, bins);
    RECSAL_IVDEP
    for (int x = 0; x < size.width; ++x)
      store(LabToSrgb(Float3{{lab[row + x], mapped.a[x], mapped.b[x]}}).srgb, output + row, area,
            x);
  }
}

RECSAL_TARGET_CLONES void recolor_backward(const float* lab, const float* grid, int bins,
                                           const float* gradient, Size size, RowRange rows,
                                           float* grad_lightness, float* grad_grid) {
  const size_t area = size.area();
  MappedRow mapped(size.width);
  std::vector<float> grad_a(size.width), grad_b(size.width);
  for (int y = rows.begin; y < rows.end; ++y) {
    const size_t row = y * size.width;
    mapped.map(lab + row, area, grid, bins);
    RECSAL_IVDEP
    for (int x = 0; x < size.width; ++x) {
      const LabToSrgb converted(Float3{{lab[row + x], mapped.a[x], mapped.b[x]}});
      const Float3 grad_lab = converted.backward(load(gradient + row, area, x));
      grad_lightness[row + x] = grad_lab.v[0];
      grad_a[x] = grad_lab.v[1];
      grad_b[x] = grad_lab.v[2];
    }
    for (int x = 0; x < size.width; ++x)
      if (grad_a[x] != 0 || grad_b[x] != 0)  // outside the mask both are 0
        map_color_backward(load(lab + row, area, x), mapped.cells[x], grad_a[x], grad_b[x],
                           [=](int index, float value) { grad_grid[index] += value; });
  }
}

}  // namespace recsal::cpu
