// The numbers of SPIR-V. Those of SPV_KHR_cooperative_matrix are newer than the headers of some distributions.
#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <cstdint>
#include <spirv/unified1/spirv.hpp11>

namespace raddle::codegen::spirv::cooperative_matrix {

inline constexpr const char* extension = "SPV_KHR_cooperative_matrix";
inline constexpr auto capability = static_cast<spv::Capability>(6022);

inline constexpr auto type = static_cast<spv::Op>(4456);
inline constexpr auto load = static_cast<spv::Op>(4457);
inline constexpr auto store = static_cast<spv::Op>(4458);
inline constexpr auto multiply_add = static_cast<spv::Op>(4459);

enum class Use : std::uint8_t { a, b, accumulator };
enum class Order : std::uint8_t { row_major, column_major };
enum Signed : std::uint8_t { signed_a = 1, signed_b = 2, signed_c = 4, signed_result = 8 };

}  // namespace raddle::codegen::spirv::cooperative_matrix
