#include "cpu/kernels.h"
#include "cpu/vectorization.h"

namespace recsal::cpu {

RECSAL_TARGET_CLONES void search_patches(const PatchLevel& level, const SearchOptions& options,
                                         const Match* field, Match* output, RowRange cell_rows) {
  for (int row = cell_rows.begin; row < cell_rows.end; ++row)
    for (int column = 0; column < level.grid.columns; ++column) {
      const int index = row * level.grid.columns + column;
      output[index] = level.cell_weights[index] ? search_cell(level, options, field, row, column)
                                                : field[index];
    }
}

RECSAL_TARGET_CLONES void vote_patches(const PatchLevel& level, const VoteOptions& options,
                                       const Match* field, std::uint8_t* output, RowRange rows) {
  for (int y = rows.begin; y < rows.end; ++y) {
    const std::size_t start = level.get_index(0, y);
    memcpy(output + FEATURE_COUNT * start, level.features + FEATURE_COUNT * start,
           std::size_t(FEATURE_COUNT) * level.width);
    for (int x = 0; x < level.width; ++x)
      if (options.mask[start + x])
        vote_pixel(level, options, field, x, y, output + FEATURE_COUNT * (start + x));
  }
}

}  // namespace recsal::cpu
