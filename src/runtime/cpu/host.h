// What the operating system says of the machine.
#pragma once

#include <string>

namespace raddle::runtime::cpu {

/// How many threads can run at once, given the process's affinity and its control group's quota.
int usable_processors();
std::string processor_name();

}  // namespace raddle::runtime::cpu
