cmake_minimum_required(VERSION 3.23...3.30)
project(recsal LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB CPU_SOURCES CONFIGURE_DEPENDS kernels/bindings/*.cpp kernels/cpu/*.cpp)
pybind11_add_module(_kernels NO_EXTRAS ${CPU_SOURCES})
target_include_directories(_kernels PRIVATE kernels)
target_compile_features(_kernels PRIVATE cxx_std_17)
target_link_libraries(_kernels PRIVATE Threads::Threads)
if(NOT MSVC)
  # Lets conditional selects vectorize. No -ffast-math: the kernels rely on NaN comparing false.
  target_compile_options(_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-fno-trapping-math;-fno-math-errno>")
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75 80 90) # includes PTX, which the driver compiles for newer GPUs
  endif()
  enable_language(CUDA)
  file(GLOB CUDA_SOURCES CONFIGURE_DEPENDS kernels/cuda/*.cu)
  target_sources(_kernels PRIVATE ${CUDA_SOURCES})
  target_compile_features(_kernels PRIVATE cuda_std_17)
  target_compile_options(_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
  # The static runtime looks for a driver only when a kernel runs, so the module imports anywhere.
  set_target_properties(_kernels PROPERTIES CUDA_RUNTIME_LIBRARY Static CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
endif()
target_compile_definitions(_kernels PRIVATE RECSAL_CUDA=$<BOOL:${CMAKE_CUDA_COMPILER}>)

install(TARGETS _kernels DESTINATION recsal)
