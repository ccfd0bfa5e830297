// Which of the machine's CUDA GPUs this process uses. It uses one, and the first to ask decides.
#pragma once

#include <string_view>

namespace raddle::runtime::cuda {

/// Takes a number in the driver's list, or empty text for the GPU in use, and gives the number. Throws if there is no
/// such GPU, or another is in use.
int choose_gpu(std::string_view wanted = {});

}  // namespace raddle::runtime::cuda
