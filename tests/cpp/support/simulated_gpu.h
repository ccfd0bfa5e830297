#pragma once

#include "raddle/driver/device.h"

namespace raddle::test {

/// A GPU for machines that have none. Kernels go through the GPU passes and the driver's GPU paths, but run as CPU
/// code.
Device simulated_gpu(const DeviceOptions& options);

}  // namespace raddle::test
