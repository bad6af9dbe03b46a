// Distributes image rows over threads. Threads last for one call: a pool would not be fork-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "cpu/kernels.h"

namespace recsal::cpu {

// Partitions a batch into blocks of rows. The partition, and so the result, is independent of the
// thread count.
class RowPartition {
 public:
  RowPartition(int batch_size, Size size)
      : batch_size(batch_size),
        height(size.height),
        rows_per_block(std::max(
            {MIN_PIXELS_PER_BLOCK / size.width, size.height / TARGET_BLOCKS_PER_IMAGE, 1})),
        blocks_per_image((size.height + rows_per_block - 1) / rows_per_block) {}

  // Calls function(image_index, row_range, block_index) for every block.
  template <class Function>
  void run(int threads, Function function) const {
    const size_t block_count = size_t(batch_size) * blocks_per_image;
    std::atomic<size_t> next_block{0};
    const auto process_blocks = [&] {
      for (size_t block; (block = next_block++) < block_count;) {
        const int begin = int(block % blocks_per_image) * rows_per_block;
        function(block / blocks_per_image,
                 RowRange{begin, std::min(begin + rows_per_block, height)}, block);
      }
    };
    std::vector<std::future<void>> workers;
    for (size_t worker = 1;
         worker < std::min(size_t(std::max(threads, 1)), block_count / MIN_BLOCKS_PER_THREAD);
         ++worker)
      workers.push_back(std::async(std::launch::async | std::launch::deferred, process_blocks));
    process_blocks();
    for (auto& worker : workers) worker.get();
  }

  // function(image_index, row_range, partial) accumulates into `partial`. `total` receives each
  // image's sum of them, `length` floats per image.
  template <class Function>
  void reduce(int threads, float* total, size_t length, Function function) const {
    std::vector<float> partial(size_t(batch_size) * blocks_per_image * length);
    run(threads, [&](size_t image_index, RowRange rows, size_t block) {
      function(image_index, rows, &partial[block * length]);
    });
    std::fill_n(total, batch_size * length, 0.f);
    for (size_t block = 0; block < size_t(batch_size) * blocks_per_image; ++block)
      for (size_t index = 0; index < length; ++index)
        total[block / blocks_per_image * length + index] += partial[block * length + index];
  }

 private:
  static constexpr int MIN_PIXELS_PER_BLOCK = 1 << 14;
  static constexpr int MIN_BLOCKS_PER_THREAD = 4;
  static constexpr int TARGET_BLOCKS_PER_IMAGE = 64;
  int batch_size, height, rows_per_block, blocks_per_image;
};

}  // namespace recsal::cpu
