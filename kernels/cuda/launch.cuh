// Per-pixel kernel launch, and gradient accumulation into grids.
#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <stdexcept>

#include "cuda/kernels.h"

namespace recsal::cuda {

namespace cg = cooperative_groups;
using std::size_t;

constexpr int THREADS_PER_BLOCK = 256;

struct Pixel {
  size_t image_index;
  int index, x, y;
  size_t area;

  // Returns this pixel's image in `batch`, whose images have `planes` planes each.
  template <class T>
  __device__ T* select_image(T* batch, int planes) const {
    return batch + image_index * planes * area;
  }
};

// A thread block never spans two images.
template <class Function>
__global__ void per_pixel_kernel(Size size, unsigned blocks_per_image, Function function) {
  const unsigned index = blockIdx.x % blocks_per_image * THREADS_PER_BLOCK + threadIdx.x;
  if (index < size.area())
    function(Pixel{blockIdx.x / blocks_per_image, int(index), int(index % size.width),
                   int(index / size.width), size_t(size.area())});
}

template <class Function>
void for_each_pixel(LaunchConfig config, Function function) {
  const unsigned blocks_per_image = (config.size.area() - 1) / THREADS_PER_BLOCK + 1;
  per_pixel_kernel<<<blocks_per_image * config.batch_size, THREADS_PER_BLOCK, 0,
                     reinterpret_cast<cudaStream_t>(config.stream)>>>(config.size, blocks_per_image,
                                                                      function);
  if (const cudaError_t error = cudaGetLastError())
    throw std::runtime_error(cudaGetErrorString(error));
}

// Adjacent pixels usually share a grid cell. Their threads reduce first, and one calls atomicAdd.
class WarpAggregatedAdder {
 public:
  __device__ explicit WarpAggregatedAdder(int cell)
      : peers(cg::labeled_partition(cg::coalesced_threads(), cell)) {}

  __device__ void add(double* total, float value) const {
    const float sum = cg::reduce(peers, value, cg::plus<float>());
    if (peers.thread_rank() == 0) atomicAdd(total, double(sum));
  }

 private:
  cg::coalesced_group peers;
};

// The four nodes around a pixel, in each of the `planes` grid planes of its image.
class GridCell {
 public:
  __device__ GridCell(GridTransform transform, Pixel pixel, int planes)
      : row(transform.row(pixel.y)),
        column(transform.column(pixel.x)),
        columns(transform.columns),
        area(size_t(transform.rows) * columns),
        start(pixel.image_index * planes * area) {}

  __device__ int get_id() const { return row.first * columns + column.first; }

  __device__ float forward(const float* grid, int plane) const {
    const float *upper_row = grid + offset(plane, row.first),
                *lower_row = grid + offset(plane, row.second);
    return lerp(lerp(upper_row[column.first], lower_row[column.first], row.t),
                lerp(upper_row[column.second], lower_row[column.second], row.t), column.t);
  }

  __device__ void backward(float gradient, int plane, const WarpAggregatedAdder& adder,
                           double* grad_grid) const {
    double *upper_row = grad_grid + offset(plane, row.first),
           *lower_row = grad_grid + offset(plane, row.second);
    const float left = gradient * (1 - column.t), right = gradient * column.t;
    adder.add(upper_row + column.first, (1 - row.t) * left);
    adder.add(upper_row + column.second, (1 - row.t) * right);
    adder.add(lower_row + column.first, row.t * left);
    adder.add(lower_row + column.second, row.t * right);
  }

 private:
  __device__ size_t offset(int plane, int y) const { return start + plane * area + y * columns; }

  InterpolationIndex row, column;
  int columns;
  size_t area, start;
};

}  // namespace recsal::cuda
