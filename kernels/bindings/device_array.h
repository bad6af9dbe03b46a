// A CuPy array, with the subset of py::array_t's interface that the bindings use.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <vector>

namespace recsal {

namespace py = pybind11;

template <class Element>
class DeviceArrayOf {
 public:
  using Shape = std::vector<py::ssize_t>;

  DeviceArrayOf() = default;
  explicit DeviceArrayOf(const Shape& shape)
      : DeviceArrayOf(import_cupy("empty")(shape, py::dtype::of<Element>())) {}
  explicit DeviceArrayOf(py::object array)
      : array(array),
        dimensions(array.attr("shape").template cast<Shape>()),
        address(array.attr("data").attr("ptr").template cast<std::uintptr_t>()) {}

  static py::object import_cupy(const char* name) { return py::module_::import("cupy").attr(name); }
  static std::uintptr_t get_current_stream() {
    return import_cupy("cuda")
        .attr("get_current_stream")()
        .attr("ptr")
        .template cast<std::uintptr_t>();
  }

  py::ssize_t ndim() const { return dimensions.size(); }
  const py::ssize_t* shape() const { return dimensions.data(); }
  py::ssize_t shape(py::ssize_t axis) const { return dimensions.at(axis); }
  py::object attr(const char* name) const { return array.attr(name); }
  py::ssize_t size() const { return attr("size").template cast<py::ssize_t>(); }

  template <class T = Element>
  T* data() const {
    return reinterpret_cast<T*>(address);
  }

  Element* mutable_data() const { return data(); }

  py::object array;

 private:
  Shape dimensions;
  std::uintptr_t address = 0;
};

using DeviceArray = DeviceArrayOf<float>;

}  // namespace recsal

template <class Element>
struct pybind11::detail::type_caster<recsal::DeviceArrayOf<Element>> {
  using Array = recsal::DeviceArrayOf<Element>;
  PYBIND11_TYPE_CASTER(Array, const_name("cupy.ndarray"));

  bool load(handle source, bool convert) {
    if (!hasattr(type::handle_of(source), "__cuda_array_interface__")) return false;
    if (!convert && object(source.attr("dtype")).not_equal(dtype::of<Element>())) return false;
    const auto& import_cupy = recsal::DeviceArray::import_cupy;
    const object array = import_cupy("asarray")(source, dtype::of<Element>(), "C");
    if (object(array.attr("device")).not_equal(import_cupy("cuda").attr("Device")()))
      throw value_error("the arrays must be on CuPy's current device");
    value = Array(array);
    return true;
  }

  static handle cast(const Array& source, return_value_policy, handle) {
    return source.array.inc_ref();
  }
};
