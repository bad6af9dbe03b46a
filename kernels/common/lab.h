// sRGB and CIE Lab under D65. All three Lab channels are divided by 100, so L is in [0, 1].
#pragma once

#include "common/scalar_math.h"

namespace recsal {

struct Float3 {
  float v[3];
};

// The sRGB transfer function and its inverse, extended beyond [0, 1].
RECSAL_INLINE float encode_srgb(float linear) {
  const float power_segment = 1.055f * approximate_pow(linear, 1 / 2.4f) - 0.055f;
  return linear > 0.0031308f ? power_segment : 12.92f * linear;
}
RECSAL_INLINE float decode_srgb(float encoded) {
  const float power_segment = approximate_pow((encoded + 0.055f) / 1.055f, 2.4f);
  return encoded > 0.04045f ? power_segment : encoded / 12.92f;
}

RECSAL_INLINE Float3 srgb_to_lab(Float3 srgb) {
  float linear[3], f[3];
  RECSAL_UNROLL
  for (int c = 0; c < 3; ++c) linear[c] = decode_srgb(srgb.v[c]);
  const float xyz[3] = {
      // relative to the white point
      0.43394994f * linear[0] + 0.37620977f * linear[1] + 0.18984029f * linear[2],
      0.21267286f * linear[0] + 0.71515216f * linear[1] + 0.07217498f * linear[2],
      0.01775658f * linear[0] + 0.10946796f * linear[1] + 0.87277546f * linear[2]};
  RECSAL_UNROLL
  for (int c = 0; c < 3; ++c) {
    const float root = approximate_pow(xyz[c], 1.f / 3);
    f[c] = xyz[c] > 216.f / 24389 ? root : xyz[c] * (841.f / 108) + 4.f / 29;
  }
  return {{1.16f * f[1] - 0.16f, 5 * (f[0] - f[1]), 2 * (f[1] - f[2])}};
}

// Converts Lab to sRGB and saves the intermediates for `backward`. An out-of-gamut color has its
// chroma scaled down at constant luminance, which preserves L; clipping would not.
struct LabToSrgb {
  Float3 srgb;

  RECSAL_INLINE explicit LabToSrgb(Float3 lab) {
    const float lightness = clamp(lab.v[0], 0.f, 1.f);
    lightness_slope = lightness == lab.v[0] ? 1.f : 0.f;
    const float fy = (lightness + 0.16f) / 1.16f;
    const float f[3] = {fy + lab.v[1] / 5, fy, fy - lab.v[2] / 2};
    float xyz[3];
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c) {
      xyz[c] = f[c] > 6.f / 29 ? f[c] * f[c] * f[c] : (f[c] - 4.f / 29) * (108.f / 841);
      xyz_slope[c] = f[c] > 6.f / 29 ? 3 * f[c] * f[c] : 108.f / 841;
    }
    const float gray = xyz[1];
    chroma_scale = 1;
    limiting_channel = -1;
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c) {
      chroma[c] = x_coefficient(c) * (xyz[0] - gray) + z_coefficient(c) * (xyz[2] - gray);
      const float headroom = chroma[c] > 0 ? 1 - gray : -gray;
      const bool is_limiting = chroma_scale * chroma[c] * chroma[c] > headroom * chroma[c] + 1e-12f;
      const float channel_scale = headroom / (is_limiting ? chroma[c] : 1.f);
      chroma_scale = is_limiting ? channel_scale : chroma_scale;
      limiting_channel = is_limiting ? c : limiting_channel;
    }
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const float linear = clamp(gray + chroma_scale * chroma[c], 0.f, 1.f);
      const float power_segment = 1.055f * approximate_pow(linear, 1 / 2.4f);
      const float slope = power_segment / (2.4f * clamp(linear, 0.003f, 1.f));
      srgb.v[c] = linear > 0.0031308f ? power_segment - 0.055f : 12.92f * linear;
      srgb_slope[c] = linear > 0.0031308f ? slope : 12.92f;
    }
  }

  RECSAL_INLINE Float3 backward(Float3 gradient) const {
    float grad_linear[3], grad_gray = 0, grad_chroma_scale = 0, grad_x = 0, grad_z = 0;
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c) {
      grad_linear[c] = gradient.v[c] * srgb_slope[c];
      grad_gray += grad_linear[c];
      grad_chroma_scale += grad_linear[c] * chroma[c];
    }
    RECSAL_UNROLL
    for (int c = 0; c < 3; ++c) {
      const float grad_constraint = (limiting_channel == c ? grad_chroma_scale : 0.f) /
                                    (limiting_channel == c ? chroma[c] : 1.f);
      const float grad_chroma = chroma_scale * (grad_linear[c] - grad_constraint);
      grad_gray -= grad_constraint;
      grad_x += x_coefficient(c) * grad_chroma;
      grad_z += z_coefficient(c) * grad_chroma;
    }
    const float grad_f[3] = {grad_x * xyz_slope[0], (grad_gray - grad_x - grad_z) * xyz_slope[1],
                             grad_z * xyz_slope[2]};
    return {{lightness_slope * (grad_f[0] + grad_f[1] + grad_f[2]) / 1.16f, grad_f[0] / 5,
             -grad_f[2] / 2}};
  }

 private:
  // The first and last columns of the matrix to linear sRGB. Each of its rows sums to 1.
  static RECSAL_INLINE float x_coefficient(int c) {
    return c == 0 ? 3.07995450f : c == 1 ? -0.92125825f : 0.05288740f;
  }
  static RECSAL_INLINE float z_coefficient(int c) {
    return c == 0 ? -0.54281597f : c == 1 ? 0.04524742f : 1.15113852f;
  }

  float lightness_slope, xyz_slope[3], chroma[3], srgb_slope[3];
  float chroma_scale;    // the largest fraction of the chroma that is in gamut
  int limiting_channel;  // the channel that limits chroma_scale, or -1
};

}  // namespace recsal
