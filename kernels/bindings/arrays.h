// Shape validation and CPU/CUDA dispatch helpers for the bindings.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <array>
#include <string>

#include "bindings/device_array.h"
#include "cpu/row_partition.h"
#include "cuda/kernels.h"

namespace recsal::bindings {

using namespace pybind11::literals;
using cpu::RowPartition;
using cpu::RowRange;

template <class Element>
using HostArrayOf = py::array_t<Element, py::array::c_style>;
using HostArray = HostArrayOf<float>;
using Shape = DeviceArray::Shape;
using TransformTuple = std::array<float, 4>;

constexpr int ANY = -1;
constexpr py::ssize_t MAX_DIMENSION = 1 << 23;  // float represents every pixel index exactly

template <class Array>
constexpr bool is_device_array = std::is_same_v<Array, DeviceArray>;

// An array of `Element` on the same device as `Array`.
template <class Array, class Element>
using ArrayOf =
    std::conditional_t<is_device_array<Array>, DeviceArrayOf<Element>, HostArrayOf<Element>>;

template <class Array>
void check_shape(const char* name, const Array& array, Shape shape) {
  bool matches = size_t(array.ndim()) == shape.size();
  std::string expected;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    matches = matches && array.shape(axis) > 0 && array.shape(axis) <= MAX_DIMENSION &&
              (shape[axis] == ANY || shape[axis] == array.shape(axis));
    expected += (axis ? ", " : "") + (shape[axis] == ANY ? "any" : std::to_string(shape[axis]));
  }
  if (!matches)
    throw py::value_error(std::string(name) + " must have shape (" + expected + "), got " +
                          std::string(py::str(array.attr("shape"))));
  if (array.size() / array.shape(0) > INT32_MAX)
    throw py::value_error(std::string(name) + " must have at most INT32_MAX elements per image");
}

template <class Array>
int get_dimension(const Array& array, int axis) {
  return int(array.shape(axis < 0 ? array.ndim() + axis : axis));
}

template <class Array>
Size get_size(const Array& array) {
  return {get_dimension(array, -2), get_dimension(array, -1)};
}

template <class Array>
Shape get_shape(const Array& array) {
  return Shape(array.shape(), array.shape() + array.ndim());
}

template <class Array>
GridTransform create_grid_transform(const Array& grid, TransformTuple transform) {
  return {get_dimension(grid, 2), get_dimension(grid, 3), transform[0],
          transform[1],           transform[2],           transform[3]};
}

inline size_t get_item_length(const HostArray& array) { return array.size() / array.shape(0); }
inline const float* get_item(const HostArray& array, size_t n) {
  return array.data() + n * get_item_length(array);
}
inline float* get_item(HostArray& array, size_t n) {
  return array.mutable_data() + n * get_item_length(array);
}

template <class Function>
void for_each_row_range(const HostArray& images, int threads, Function function) {
  py::gil_scoped_release release_gil;
  RowPartition(get_dimension(images, 0), get_size(images))
      .run(threads, [&](size_t n, RowRange rows, size_t) { function(n, rows); });
}

template <class Function>
HostArray reduce_row_ranges(const HostArray& images, const HostArray& parameters, int threads,
                            Function function) {
  HostArray total(get_shape(parameters));
  {
    py::gil_scoped_release release_gil;
    RowPartition(get_dimension(images, 0), get_size(images))
        .reduce(threads, get_item(total, 0), get_item_length(total), function);
  }
  return total;
}

inline cuda::LaunchConfig create_launch_config(const DeviceArray& images) {
  return {get_dimension(images, 0), get_size(images), DeviceArray::get_current_stream()};
}

template <class Function>
DeviceArray reduce_on_cuda(const DeviceArray& parameters, Function function) {
  const DeviceArray total(DeviceArray::import_cupy("zeros")(get_shape(parameters), "float64"));
  function(total.data<double>());
  return DeviceArray(total.attr("astype")("float32"));
}

}  // namespace recsal::bindings
