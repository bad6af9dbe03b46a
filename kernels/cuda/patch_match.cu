#include "cuda/launch.cuh"

namespace recsal::cuda {

void search_patches(std::uintptr_t stream, PatchLevel level, SearchOptions options,
                    const Match* field, Match* output) {
  for_each_pixel({1, {level.grid.rows, level.grid.columns}, stream}, [=] __device__(Pixel cell) {
    output[cell.index] = level.cell_weights[cell.index]
                             ? search_cell(level, options, field, cell.y, cell.x)
                             : field[cell.index];
  });
}

void vote_patches(std::uintptr_t stream, PatchLevel level, VoteOptions options, const Match* field,
                  std::uint8_t* output) {
  for_each_pixel({1, {level.height, level.width}, stream}, [=] __device__(Pixel pixel) {
    const size_t offset = size_t(FEATURE_COUNT) * pixel.index;
    memcpy(output + offset, level.features + offset, FEATURE_COUNT);
    if (options.mask[pixel.index])
      vote_pixel(level, options, field, pixel.x, pixel.y, output + offset);
  });
}

}  // namespace recsal::cuda
