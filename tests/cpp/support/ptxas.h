#pragma once

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace raddle::test {

// NOLINTBEGIN(bugprone-command-processor): the commands are fixed.
inline bool has_ptxas() {
  static const bool found = std::system("ptxas --version >/dev/null 2>&1") == 0;
  return found;
}

/// NVIDIA's assembler prints its own complaints.
inline testing::AssertionResult assembles(const std::string& ptx) {
  FILE* ptxas = popen("ptxas --gpu-name sm_90 --opt-level 0 --output-file /dev/null -", "w");
  if (ptxas == nullptr) return testing::AssertionFailure() << "ptxas did not start";
  std::fputs(ptx.c_str(), ptxas);
  return pclose(ptxas) == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << ptx;
}
// NOLINTEND(bugprone-command-processor)

}  // namespace raddle::test
