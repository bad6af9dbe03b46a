// Compiler hints for the CPU kernels.
#pragma once

#include <cstdlib>  // defines __GLIBC__

// One clone per vector width, selected at load time, so a wheel runs on any x86-64.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define RECSAL_TARGET_CLONES \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define RECSAL_TARGET_CLONES
#endif

// Loop iterations are independent. (With `omp simd`, GCC spills small structs and stays scalar.)
#if defined(__clang__)
#define RECSAL_IVDEP _Pragma("clang loop vectorize(assume_safety)")
#elif defined(__GNUC__)
#define RECSAL_IVDEP _Pragma("GCC ivdep")
#else
#define RECSAL_IVDEP
#endif
