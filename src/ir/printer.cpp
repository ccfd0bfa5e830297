#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "ir/queries.h"
#include "ir/text.h"
#include "ir/text_defaults.h"

namespace raddle::ir {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      result += {'\\', c};
    } else {
      result += std::isprint(static_cast<unsigned char>(c)) != 0
                    ? std::string(1, c)
                    : fmt::format("\\{:02x}", static_cast<unsigned char>(c));
    }
  }
  return result + '"';
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// The fewest digits that read back to the same bits.
std::string real_text(Scalar type, Bits bits) {
  const double value = bits_to_double(type, bits);
  if (std::isnan(value)) return bits == bits_from_double(type, NAN) ? "nan" : fmt::format("{:#x}", bits);
  std::string text = type == Scalar::f64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string constant_text(Type type, Bits bits) {
  std::string text;
  Scalar implied = Scalar::i32;
  if (type.scalar == Scalar::u1) {
    text = bits != 0 ? "true" : "false";
    implied = Scalar::u1;
  } else if (is_float(type.scalar)) {
    text = real_text(type.scalar, bits);
    if (!text.starts_with("0x")) implied = Scalar::f32;
  } else {
    text = is_signed_integer(type.scalar) ? std::to_string(static_cast<std::int64_t>(bits)) : std::to_string(bits);
  }
  return type == Type(implied) ? text : text + ':' + to_text(type);
}

std::string size_text(std::int64_t size) { return size == dynamic ? "?" : std::to_string(size); }

std::string layout_text(const Layout& layout) {
  const std::vector<std::int64_t> implied = implied_strides(layout);
  std::size_t number = 0;
  std::vector<std::string> axes;
  for (const Layout::Axis& axis : layout.axes) {
    std::vector<std::string> digits;
    for (const Layout::Digit& digit : axis.digits) {
      digits.push_back(size_text(digit.extent));
      if (digit.stride != implied[number++]) digits.back() += ':' + size_text(digit.stride);
    }
    axes.push_back(fmt::to_string(fmt::join(digits, " * ")));
    if (axis.origin != 0) axes.back() += fmt::format(" from {}", axis.origin);
  }
  return fmt::format("[{}]", fmt::join(axes, ", "));
}

std::string memory_text(const Memory& memory) {
  std::string text = fmt::format("{} {}{}", space_names[static_cast<int>(memory.space)], to_text(memory.cell()),
                                 layout_text(memory.layout));
  if (memory.space == Space::argument || memory.slot != 0) text += fmt::format(" slot={}", memory.slot);
  if (memory.byte_offset != 0) text += fmt::format(" offset={}", memory.byte_offset);
  if (memory.alias_group != 0) text += fmt::format(" group={}", memory.alias_group);
  if (memory.alignment != 0) text += fmt::format(" align={}", memory.alignment);
  if (memory.max_span != 0) text += fmt::format(" max_span={}", memory.max_span);
  if (memory.contiguous) text += " contiguous";
  if (memory.compact) text += " compact";
  if (memory.per_worker) text += " per_worker";
  if (memory.stand_in) text += " stand_in";
  return text;
}

class Printer {
 public:
  Printer(const Function& function, TextOptions options)
      : function_(function),
        options_(options),
        value_numbers_(function.values.size(), -1),
        memory_numbers_(function.memories.size()) {}

  std::string run() {
    text_ = "function " + (is_plain_name(function_.name) ? function_.name : in_quotes(function_.name));
    if (function_.slot_count != implied_slot_count(function_)) text_ += fmt::format(" slots={}", function_.slot_count);
    text_ += function_.fast_math ? " {\n" : " ieee {\n";
    const std::vector<bool> used = used_memories(function_);
    int count = 0;
    for (std::size_t index = 0; index < used.size(); ++index) {
      if (!used[index]) continue;
      memory_numbers_[index] = count++;
      text_ += fmt::format("  @{} = {}\n", memory_numbers_[index], memory_text(function_.memories[index]));
    }
    for (const External& code : function_.externals) {
      text_ += fmt::format("  declare {} {} {}{}\n", external_kinds[static_cast<int>(code.kind)], in_quotes(code.name),
                           in_quotes(code.source), code.is_pure ? " pure" : "");
    }
    print_region(Function::body);
    return text_ + "}\n";
  }

 private:
  std::string value(Value value) {
    if (const auto bits = function_.constant(value)) return constant_text(function_.type(value), *bits);
    if (const Op* param = function_.match(value, Opcode::param)) {
      return fmt::format("${}:{}", param->immediate, to_text(function_.type(value)));
    }
    int& number = value_numbers_[value.index];
    if (number < 0) number = value_count_++;
    return '%' + std::to_string(number);
  }

  std::string list(std::span<const Value> values) {
    std::string text;
    for (const Value each : values) text += (text.empty() ? "" : ", ") + value(each);
    return text;
  }

  void indent() { text_.append(2 * static_cast<std::size_t>(depth_), ' '); }

  void print_region(RegionId id) {
    ++depth_;
    for (const OpId op : function_[id].ops) print_op(function_[op]);
    if (!function_[id].yields.empty()) {
      indent();
      text_ += "yield " + list(function_[id].yields) + '\n';
    }
    --depth_;
  }

  void print_op(const Op& op) {
    indent();
    print_results(op);
    text_ += name(op.code);
    if (op.regions[0]) {
      print_control(op);
    } else {
      print_operands(op);
    }
    if (options_.locations) {
      for (const SourceLocation& where : function_.locations->chain(op.location)) {
        text_ += fmt::format(" at {}:{}:{}", in_quotes(where.file), where.line, where.column);
      }
    }
    text_ += '\n';
  }

  void print_results(const Op& op) {
    const std::vector<Type> implied = implied_results(function_, op.code, function_.operands(op), op);
    for (std::uint32_t number = 0; number < op.result_count; ++number) {
      const Type type = function_.type(op.result(number));
      text_ += value(op.result(number));
      if (implied.size() != op.result_count || implied[number] != type) text_ += ':' + to_text(type);
      text_ += number + 1 < op.result_count ? ", " : " = ";
    }
  }

  void print_operands(const Op& op) {
    const OpInfo& about = info(op.code);
    std::span<const Value> operands = function_.operands(op);
    if (about.is(OpInfo::combiner)) text_ += fmt::format(".{}", name(op.combiner));
    if (op.relaxed) text_ += fmt::format(".{}", scope_names[static_cast<int>(*op.relaxed)]);
    if (about.is(OpInfo::memory)) {
      const std::span<const Value> subscript = function_.subscript(op);
      operands = operands.first(operands.size() - subscript.size());
      text_ += fmt::format(" @{}[{}]", memory_numbers_[op.memory.index], list(subscript));
      if (op.immediate != 0) text_ += fmt::format("{:+}", op.immediate);
      if (!operands.empty()) text_ += ',';
    }
    if (!operands.empty()) text_ += ' ' + list(operands);
    if (about.is(OpInfo::pattern)) text_ += fmt::format(" [{}]", fmt::join(function_.patterns[op.immediate], ", "));
    const bool is_plain_barrier = op.code == Opcode::barrier && op.immediate == 0;
    if (about.is(OpInfo::immediate) && !about.is(OpInfo::memory) && !is_plain_barrier)
      text_ += fmt::format(" #{}", op.immediate);
  }

  void print_control(const Op& op) {
    std::span<const Value> operands = function_.operands(op);
    std::span<const Value> arguments = function_[op.regions[0]].arguments;
    if (op.code == Opcode::if_) {
      text_ += ' ' + list(operands);
    } else if (op.code == Opcode::routine) {
      text_ += fmt::format(" #{}", op.immediate);
      for (const char* separator = " "; const Value argument : arguments) {
        text_ += std::exchange(separator, ", ") + value(argument) + ':' + to_text(function_.type(argument));
      }
    } else {
      const std::size_t indices = op.code == Opcode::parallel ? arguments.size() : op.code == Opcode::for_ ? 1 : 0;
      for (std::size_t axis = 0; axis < indices; ++axis) {
        text_ += (axis == 0 ? " " : ", ") + value(arguments[axis]);
        text_ += " in " + value(operands[2 * axis]);
        text_ += " to " + value(operands[(2 * axis) + 1]);
      }
      for (std::size_t number = indices; number < arguments.size(); ++number) {
        text_ += (number == indices ? " with " : ", ") + value(arguments[number]);
        text_ += " = " + value(operands[indices + number]);
      }
    }
    if (op.code == Opcode::parallel) {
      const LoopHints hints = LoopHints::unpack(op.immediate);
      if (hints.block_size != 0) text_ += fmt::format(" block_size={}", hints.block_size);
      if (hints.max_threads != 0) text_ += fmt::format(" max_threads={}", hints.max_threads);
      if (hints.lanes != 0) text_ += fmt::format(" lanes={}", hints.lanes);
      if (hints.concurrent) text_ += " concurrent=1";
      if (hints.cooperative) text_ += " cooperative=1";
      if (hints.isolated) text_ += " isolated=1";
    }
    print_block(op.regions[0]);
    if (const RegionId other = op.regions[1];
        other && !(function_[other].ops.empty() && function_[other].yields.empty())) {
      text_ += " else";
      print_block(other);
    }
  }

  void print_block(RegionId region) {
    text_ += " {\n";
    print_region(region);
    indent();
    text_ += '}';
  }

  const Function& function_;
  TextOptions options_;
  std::vector<int> value_numbers_;
  std::vector<int> memory_numbers_;
  int value_count_ = 0;
  int depth_ = 0;
  std::string text_;
};

}  // namespace

std::string to_text(Type type) {
  if (const auto [role, rows, columns] = type.tile; type.tile) {
    return fmt::format("{}<{}, {}, {}>", role_names[static_cast<int>(role)], rows, columns, name(type.scalar));
  }
  return type.is_vector() ? fmt::format("{}x{}", name(type.scalar), type.lanes) : std::string(name(type.scalar));
}

std::string to_text(const Function& function, TextOptions options) { return Printer(function, options).run(); }

}  // namespace raddle::ir
