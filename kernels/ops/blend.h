// Compositing of an edit over a photo's own samples.
#pragma once

#include "common/interleaved_image.h"

namespace recsal {

// `edited` is in [0, 1]. Where `alpha` is 0, the sample keeps every bit.
template <class Sample>
RECSAL_INLINE Sample blend_sample(Sample original, float edited, float alpha) {
  constexpr float WHITE = InterleavedImage<Sample>::WHITE;
  const float blended =
      clamp(float(original) * (1 - alpha) + clamp(edited, 0.f, 1.f) * WHITE * alpha, 0.f, WHITE);
  if constexpr (std::is_integral_v<Sample>)
    return Sample(int(blended + 0.5f));
  else
    return alpha > 0 ? Sample(blended) : original;
}

}  // namespace recsal
