#include "ops/laplacian.h"

#include <vector>

#include "cpu/kernels.h"
#include "cpu/row_upsampler.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

RECSAL_TARGET_CLONES void recombine(const float* image, Bands bands, const float* weights,
                                    GridTransform transform, float* output, Size size,
                                    RowRange rows) {
  const RowUpsampler upsampler(transform, size.width);
  std::vector<float> weight(size.width);
  for (int y = rows.begin; y < rows.end; ++y)
    for (int k = 0; k < bands.count; ++k) {
      upsampler.forward(weights, k, y, weight.data());
      for (int c = 0; c < bands.channels; ++c) {
        const size_t index = size_t(c) * size.area() + y * size.width;
        const float* band = bands.values + size_t(k) * bands.channels * size.area() + index;
        const float* accumulated = (k ? output : image) + index;
        RECSAL_IVDEP
        for (int x = 0; x < size.width; ++x)
          output[index + x] = reweight(accumulated[x], band[x], weight[x]);
      }
    }
}

RECSAL_TARGET_CLONES void recombine_backward(Bands bands, GridTransform transform,
                                             const float* gradient, Size size, RowRange rows,
                                             float* grad_weights) {
  const RowUpsampler upsampler(transform, size.width);
  std::vector<float> grad_weight;
  for (int y = rows.begin; y < rows.end; ++y)
    for (int k = 0; k < bands.count; ++k) {
      grad_weight.assign(size.width, 0);
      for (int c = 0; c < bands.channels; ++c) {
        const size_t index = size_t(c) * size.area() + y * size.width;
        const float* band = bands.values + size_t(k) * bands.channels * size.area() + index;
        RECSAL_IVDEP
        for (int x = 0; x < size.width; ++x)
          grad_weight[x] += reweight_backward(gradient[index + x], band[x]);
      }
      upsampler.backward(grad_weight.data(), k, y, grad_weights);
    }
}

}  // namespace recsal::cpu
