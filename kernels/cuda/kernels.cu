#include "cuda/launch.cuh"
#include "ops/laplacian.h"
#include "ops/recolor.h"
#include "ops/warp.h"

namespace recsal::cuda {

void warp(LaunchConfig config, const float* source, Size source_size, const float* grid,
          GridTransform transform, float* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const GridCell cell(transform, pixel, 2);
    store(warp_pixel(source + pixel.image_index * 3 * source_size.area(), source_size,
                     compute_taps(pixel.x + cell.forward(grid, 0), source_size.width),
                     compute_taps(pixel.y + cell.forward(grid, 1), source_size.height)),
          pixel.select_image(output, 3), pixel.area, pixel.index);
  });
}

void warp_backward(LaunchConfig config, const float* source, Size source_size, const float* grid,
                   GridTransform transform, const float* gradient, double* grad_grid) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const GridCell cell(transform, pixel, 2);
    float grad_x, grad_y;
    warp_pixel_backward(source + pixel.image_index * 3 * source_size.area(), source_size,
                        compute_taps(pixel.x + cell.forward(grid, 0), source_size.width),
                        compute_taps(pixel.y + cell.forward(grid, 1), source_size.height),
                        load(pixel.select_image(gradient, 3), pixel.area, pixel.index), grad_x,
                        grad_y);
    const WarpAggregatedAdder adder(cell.get_id());
    cell.backward(grad_x, 0, adder, grad_grid);
    cell.backward(grad_y, 1, adder, grad_grid);
  });
}

void recombine(LaunchConfig config, const float* image, Bands bands, const float* weights,
               GridTransform transform, float* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const GridCell cell(transform, pixel, bands.count);
    const float* pixel_bands =
        pixel.select_image(bands.values, bands.count * bands.channels) + pixel.index;
    for (int c = 0; c < bands.channels; ++c) {
      float value = pixel.select_image(image, bands.channels)[c * pixel.area + pixel.index];
      for (int k = 0; k < bands.count; ++k)
        value = reweight(value, pixel_bands[(k * bands.channels + c) * pixel.area],
                         cell.forward(weights, k));
      pixel.select_image(output, bands.channels)[c * pixel.area + pixel.index] = value;
    }
  });
}

void recombine_backward(LaunchConfig config, Bands bands, GridTransform transform,
                        const float* gradient, double* grad_weights) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const GridCell cell(transform, pixel, bands.count);
    const WarpAggregatedAdder adder(cell.get_id());
    const float* pixel_bands =
        pixel.select_image(bands.values, bands.count * bands.channels) + pixel.index;
    for (int k = 0; k < bands.count; ++k) {
      float grad_weight = 0;
      for (int c = 0; c < bands.channels; ++c)
        grad_weight += reweight_backward(
            pixel.select_image(gradient, bands.channels)[c * pixel.area + pixel.index],
            pixel_bands[(k * bands.channels + c) * pixel.area]);
      cell.backward(grad_weight, k, adder, grad_weights);
    }
  });
}

void to_lab(LaunchConfig config, const float* srgb, float* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    store(srgb_to_lab(load(pixel.select_image(srgb, 3), pixel.area, pixel.index)),
          pixel.select_image(output, 3), pixel.area, pixel.index);
  });
}

void recolor(LaunchConfig config, const float* lab, const float* grid, int bins, float* output) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const Float3 color = load(pixel.select_image(lab, 3), pixel.area, pixel.index);
    store(LabToSrgb(
              map_color(color, ColorCell(color, bins), grid + pixel.image_index * bins * bins * 6))
              .srgb,
          pixel.select_image(output, 3), pixel.area, pixel.index);
  });
}

void recolor_backward(LaunchConfig config, const float* lab, const float* grid, int bins,
                      const float* gradient, float* grad_lightness, double* grad_grid) {
  for_each_pixel(config, [=] __device__(Pixel pixel) {
    const size_t start = pixel.image_index * bins * bins * 6;
    const Float3 color = load(pixel.select_image(lab, 3), pixel.area, pixel.index);
    const ColorCell cell(color, bins);
    const Float3 grad_lab =
        LabToSrgb(map_color(color, cell, grid + start))
            .backward(load(pixel.select_image(gradient, 3), pixel.area, pixel.index));
    pixel.select_image(grad_lightness, 1)[pixel.index] = grad_lab.v[0];
    const WarpAggregatedAdder adder(cell.node[0]);
    map_color_backward(color, cell, grad_lab.v[1], grad_lab.v[2], [&](int index, float value) {
      adder.add(grad_grid + start + index, value);
    });
  });
}

}  // namespace recsal::cuda
