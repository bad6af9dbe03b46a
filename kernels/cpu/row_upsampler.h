#pragma once

#include <cstddef>
#include <vector>

#include "common/grid.h"

namespace recsal::cpu {

using std::size_t;

// Bilinearly upsamples a grid to one pixel row. Pixels between the same two grid columns form a
// run, which vectorizes without gather or scatter.
class RowUpsampler {
 public:
  RowUpsampler(GridTransform transform, int width) : transform(transform), t(width) {
    for (int x = 0; x < width; ++x) {
      const InterpolationIndex column = transform.column(x);
      if (runs.empty() || runs.back().first != column.first)
        runs.push_back({x, x, column.first, column.second});
      runs.back().end = x + 1;
      t[x] = column.t;
    }
  }

  RECSAL_INLINE void forward(const float* grid, int plane, int y, float* row) const {
    const InterpolationIndex grid_row = transform.row(y);
    const float *upper_row = grid + offset(plane, grid_row.first),
                *lower_row = grid + offset(plane, grid_row.second);
    for (const Run run : runs) {
      const float left = lerp(upper_row[run.first], lower_row[run.first], grid_row.t);
      const float right = lerp(upper_row[run.second], lower_row[run.second], grid_row.t);
      for (int x = run.begin; x < run.end; ++x) row[x] = lerp(left, right, t[x]);
    }
  }

  RECSAL_INLINE void backward(const float* row, int plane, int y, float* grad_grid) const {
    const InterpolationIndex grid_row = transform.row(y);
    float *upper_row = grad_grid + offset(plane, grid_row.first),
          *lower_row = grad_grid + offset(plane, grid_row.second);
    for (const Run run : runs) {
      float total = 0, right = 0;
      for (int x = run.begin; x < run.end; ++x) {
        total += row[x];
        right += row[x] * t[x];
      }
      upper_row[run.first] += (1 - grid_row.t) * (total - right);
      upper_row[run.second] += (1 - grid_row.t) * right;
      lower_row[run.first] += grid_row.t * (total - right);
      lower_row[run.second] += grid_row.t * right;
    }
  }

 private:
  struct Run {
    int begin, end, first, second;
  };

  size_t offset(int plane, int row) const {
    return (size_t(plane) * transform.rows + row) * transform.columns;
  }

  GridTransform transform;
  std::vector<float> t;
  std::vector<Run> runs;
};

}  // namespace recsal::cpu
