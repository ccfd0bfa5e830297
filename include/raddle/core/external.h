// Code that Raddle calls but did not trace.
#pragma once

#include <cstdint>
#include <string>

namespace raddle {

struct External {
  enum class Kind : std::uint8_t {
    address,    ///< A C function of this process. The call's first operand is its address.
    llvm,       ///< A function in an LLVM module.
    assembly,   ///< Inline assembly for the device.
    intrinsic,  ///< One of LLVM's, such as `llvm.nvvm.ex2.approx.f`.
  };

  Kind kind = Kind::address;
  /// The function's or intrinsic's name, or the assembly's constraints.
  std::string name;
  /// The module as text or bitcode, or the assembly.
  std::string source;
  /// A promise that it touches no array and waits for no other thread. Otherwise it may touch any array of the kernel,
  /// and a CPU loop that calls it runs a lane at a time.
  bool is_pure = false;

  bool operator==(const External&) const = default;
};

}  // namespace raddle
