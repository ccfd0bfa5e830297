#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <string>

#include "support/vulkan_tools.h"

namespace raddle::test {

/// The validator prints its own complaints.
inline testing::AssertionResult is_valid_spirv(const std::string& module) {
  const std::string command = "'" + spirv_val() + "' --target-env vulkan1.2 --scalar-block-layout -";
  FILE* validator = popen(command.c_str(), "w");  // NOLINT(bugprone-command-processor)
  if (validator == nullptr) return testing::AssertionFailure() << "spirv-val did not start";
  std::fwrite(module.data(), 1, module.size(), validator);
  return pclose(validator) == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << "invalid SPIR-V";
}

}  // namespace raddle::test
