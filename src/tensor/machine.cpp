#include "tensor/machine.h"

#include <algorithm>

#include "driver/device_state.h"

namespace raddle::tensor {

Machine::Machine(const Device& device)
    : is_gpu(device.state().is_gpu()), enough_rows(is_gpu ? 64 : 2 * std::max(device.capabilities().processors, 1)) {}

}  // namespace raddle::tensor
