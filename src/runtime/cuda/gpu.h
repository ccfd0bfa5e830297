#pragma once

#include "raddle/core/error.h"
#include "runtime/cuda/api.h"
#include "runtime/cuda/choice.h"

namespace raddle::runtime::cuda {

/// The GPU. Its context is retained for good: making one takes a good part of a second.
struct Gpu {
  const Api& api = Api::get();
  int device = 0;
  Context context = nullptr;

  static const Gpu& get() {
    static const Gpu gpu;
    return gpu;
  }

  Gpu() {
    if (!api.problem.empty()) throw Error(ErrorKind::device, "there is no CUDA device: " + api.problem);
    api.check(api.device_get(&device, choose_gpu()), "find the GPU");
    api.check(api.retain_primary_context(&context, device), "open the GPU");
  }

  /// The API, with our context current on this thread. A failure here shows in the call that follows.
  [[nodiscard]] const Api& enter() const {
    Context current = nullptr;
    api.get_context(&current);
    if (current != context) api.set_context(context);
    return api;
  }

  [[nodiscard]] int attribute(Attribute which) const {
    int value = 0;
    api.check(api.device_attribute(&value, which, device), "describe the GPU");
    return value;
  }
};

}  // namespace raddle::runtime::cuda
