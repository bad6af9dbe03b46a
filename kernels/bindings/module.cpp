// The Python module. Each op has a binding header; they form one translation unit because
// pybind11 dominates the compile time.
#include "bindings/host_only.h"
#include "bindings/laplacian.h"
#include "bindings/patch_match.h"
#include "bindings/recolor.h"
#include "bindings/rendering.h"
#include "bindings/warp.h"

namespace recsal::bindings {

template <class Array>
void register_ops(py::module_& module) {
  register_laplacian<Array>(module);
  register_patch_match<Array>(module);
  register_recolor<Array>(module);
  register_rendering<Array>(module);
  register_warp<Array>(module);
}

}  // namespace recsal::bindings

PYBIND11_MODULE(_kernels, module) {
  module.doc() = "Pixel kernels. See _kernels.pyi.";
  module.attr("has_cuda") = bool(RECSAL_CUDA);
#if RECSAL_CUDA
  recsal::bindings::register_ops<recsal::DeviceArray>(module);
#endif
  recsal::bindings::register_ops<recsal::bindings::HostArray>(module);
  recsal::bindings::register_host_only(module);
}
