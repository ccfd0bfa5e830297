#include "codegen/llvm/ptx_errata.h"

#include <fmt/core.h>

namespace raddle::codegen {

// CUDA 13.0 sometimes compiles `(-x >> n) + y` to one `LEA.HI` with a negated operand, and an H100 then gives a wrong
// answer. It leaves a complement and an increment alone. LLVM would turn those back into a negation, and makes
// negations of its own until its last pass, so this works on the text.
std::string avoid_ptx_errata(std::string_view ptx) {
  constexpr std::string_view negation = "\tneg.s32 \t";
  std::string result;
  for (std::size_t found = ptx.find(negation); found != std::string_view::npos; found = ptx.find(negation)) {
    const std::size_t start = found + negation.size();
    const std::size_t end = ptx.find(';', start);
    const std::string_view operands = ptx.substr(start, end - start);
    const std::string_view target = operands.substr(0, operands.find(','));
    result += ptx.substr(0, found);
    result += fmt::format("\tnot.b32 \t{};\n\tadd.s32 \t{}, {}, 1", operands, target, target);
    ptx.remove_prefix(end);
  }
  return result += ptx;
}

}  // namespace raddle::codegen
