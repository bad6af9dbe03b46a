// CUDA kernels. Each enqueues a batch of planar float images on a stream. Backward kernels
// accumulate in double, so the order of the atomic additions does not affect the float result.
#pragma once

#include <cstdint>

#include "common/grid.h"
#include "common/planar_image.h"
#include "ops/patch_copy.h"
#include "ops/patch_match.h"

namespace recsal::cuda {

struct LaunchConfig {
  int batch_size;
  Size size;
  std::uintptr_t stream;
};

void warp(LaunchConfig, const float* source, Size source_size, const float* grid, GridTransform,
          float* output);
void warp_backward(LaunchConfig, const float* source, Size source_size, const float* grid,
                   GridTransform, const float* gradient, double* grad_grid);

void recombine(LaunchConfig, const float* image, Bands, const float* weights, GridTransform,
               float* output);
void recombine_backward(LaunchConfig, Bands, GridTransform, const float* gradient,
                        double* grad_weights);

void to_lab(LaunchConfig, const float* srgb, float* output);
void recolor(LaunchConfig, const float* lab, const float* grid, int bins, float* output);
void recolor_backward(LaunchConfig, const float* lab, const float* grid, int bins,
                      const float* gradient, float* grad_lightness, double* grad_grid);

// These take one interleaved image.
void search_patches(std::uintptr_t stream, PatchLevel, SearchOptions, const Match* field,
                    Match* output);
void vote_patches(std::uintptr_t stream, PatchLevel, VoteOptions, const Match* field,
                  std::uint8_t* output);
template <class Sample>
void copy_patches(LaunchConfig, InterleavedImage<Sample>, OffsetField, int left, int top,
                  float* output);
template <class Sample>
void blend(LaunchConfig, InterleavedImage<Sample>, const float* edited, const float* alpha,
           Sample* output);

}  // namespace recsal::cuda
