// CPU kernels. Most process a row range of one planar float image. Backward kernels accumulate
// into their parameter gradient.
#pragma once

#include "common/grid.h"
#include "common/planar_image.h"
#include "ops/patch_copy.h"
#include "ops/patch_match.h"

namespace recsal::cpu {

struct RowRange {
  int begin, end;
};

void warp(const float* source, Size source_size, const float* grid, GridTransform, float* output,
          Size, RowRange);
void warp_backward(const float* source, Size source_size, const float* grid, GridTransform,
                   const float* gradient, Size, RowRange, float* grad_grid);

void recombine(const float* image, Bands, const float* weights, GridTransform, float* output, Size,
               RowRange);
void recombine_backward(Bands, GridTransform, const float* gradient, Size, RowRange,
                        float* grad_weights);

void to_lab(const float* srgb, float* output, Size, RowRange);
void recolor(const float* lab, const float* grid, int bins, float* output, Size, RowRange);
void recolor_backward(const float* lab, const float* grid, int bins, const float* gradient, Size,
                      RowRange, float* grad_lightness, float* grad_grid);

void apply_lut(const float* lut, int node_count, const float* srgb, float* output, Size, RowRange);

// These take interleaved images.
void search_patches(const PatchLevel&, const SearchOptions&, const Match* field, Match* output,
                    RowRange cell_rows);
void vote_patches(const PatchLevel&, const VoteOptions&, const Match* field, std::uint8_t* output,
                  RowRange);
template <class Sample>
void copy_patches(const InterleavedImage<Sample>&, const OffsetField&, int left, int top,
                  float* output, Size, RowRange);
template <class Sample>
void blend(const InterleavedImage<Sample>&, const float* edited, const float* alpha, Sample* output,
           RowRange);

void convert_primaries(const float* pixels, const float* matrix, float* output,
                       std::size_t pixel_count);

enum PixelState : std::uint8_t { KNOWN = 0, HOLE = 1, IGNORED = 2 };
constexpr int DIRECTIONAL_CHANNEL_COUNT = 6;  // 4 weighted features, weighted edge strength, weight
void interpolate_directions(const float* features, const float* smoothed,
                            const std::uint8_t* states, Size, float* sums);

}  // namespace recsal::cpu
