// Laplacian recombination: equation 2 of the Deep Saliency Prior supplement.
#pragma once

#include "common/scalar_math.h"

namespace recsal {

// The image already contains each band once, so only (weight - 1) * band is added. A weight of 1
// therefore returns the input exactly.
RECSAL_INLINE float reweight(float pixel, float band, float weight) {
  return pixel + (weight - 1) * band;
}

RECSAL_INLINE float reweight_backward(float gradient, float band) { return gradient * band; }

}  // namespace recsal
