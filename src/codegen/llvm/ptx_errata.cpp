// LLVM would undo these respellings, and makes such instructions until its last pass, so they work on the text.
#include "codegen/llvm/ptx_errata.h"

#include <fmt/core.h>

#include <algorithm>

namespace raddle::codegen {
namespace {

/// CUDA 13.0 sometimes compiles `(-x >> n) + y` to one `LEA.HI` with a negated operand, and an H100 then gives a wrong
/// answer. It leaves a complement and an increment alone.
std::string negation(std::string_view operands) {
  const std::string_view target = operands.substr(0, operands.find(','));
  return fmt::format("\tnot.b32 \t{};\n\tadd.s32 \t{}, {}, 1;\n", operands, target, target);
}

/// CUDA 13.0 does a short's `neg` or `abs` in 32 bits and takes it never to wrap, so -32768 can become 32768. It heeds
/// a narrowing that is spelt out.
std::string through_32_bits(std::string_view operation, std::string_view operands) {
  const std::size_t comma = operands.find(',');
  return fmt::format(
      "\t{{\n\t.reg .b32 %wide;\n\tcvt.s32.s16 \t%wide{};\n{}32 \t%wide, %wide;\n"
      "\tcvt.u16.u32 \t{}, %wide;\n\t}}\n",
      operands.substr(comma), operation, operands.substr(0, comma));
}

int register_width(std::string_view name) {
  if (name.starts_with("%rq")) return 128;
  return name.starts_with("%rd") ? 64 : name.starts_with("%rs") ? 16 : 32;
}

/// A store may take the low bits of a wider register. If a float was computed there, CUDA 13.0 stores its value as an
/// integer instead. A move makes it forget the float, and costs nothing.
std::string moves_before_store(std::string_view mnemonic, std::string_view operands) {
  const int stored_width = std::stoi(std::string(mnemonic.substr(mnemonic.find_last_not_of("0123456789") + 1)));
  std::string moves;
  for (std::size_t at = operands.find("%r", operands.find(']')); at != std::string_view::npos;
       at = operands.find("%r", at + 1)) {
    const std::string_view name = operands.substr(at, operands.find_first_of(",}", at) - at);
    const int width = register_width(name);
    if (width > stored_width) moves += fmt::format("\tmov.b{} \t{}, {};\n", width, name, name);
  }
  return moves;
}

}  // namespace

std::string avoid_ptx_errata(std::string_view ptx) {
  std::string result;
  while (!ptx.empty()) {
    const std::string_view line = ptx.substr(0, std::min(ptx.find('\n'), ptx.size() - 1) + 1);
    ptx.remove_prefix(line.size());
    const std::string_view instruction = line.substr(0, line.find(';'));
    const std::size_t gap = std::min(instruction.find(" \t"), instruction.size());
    const std::string_view mnemonic = instruction.substr(0, gap);
    const std::string_view operands = instruction.substr(std::min(gap + 2, instruction.size()));
    if (mnemonic == "\tneg.s32") {
      result += negation(operands);
    } else if (mnemonic == "\tneg.s16" || mnemonic == "\tabs.s16") {
      result += avoid_ptx_errata(through_32_bits(mnemonic.substr(0, mnemonic.find("16")), operands));
    } else {
      if (mnemonic.starts_with("\tst.") && !operands.empty()) result += moves_before_store(mnemonic, operands);
      result += line;
    }
  }
  return result;
}

}  // namespace raddle::codegen
