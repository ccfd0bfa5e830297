// Random expressions, built with and without folding, must agree on every input and stay within their ranges.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ir/rewriter.h"
#include "ir/text.h"
#include "ir/verifier.h"

namespace raddle::ir {
namespace {

constexpr int param_count = 3;

class Expressions {
 public:
  explicit Expressions(std::uint32_t seed) : random_(seed) {}

  Function build() {
    Function function{.name = "f", .fast_math = false, .slot_count = param_count};
    Builder out(function);
    out.simplifies = false;
    const std::array types{any_type(), any_type(), Scalar::u1};
    Values values;
    const auto operand = [&](Scalar type) {
      if (below(3) == 0) return out.constant(type, awkward(type));
      if (values.empty() || below(6) == 0) return out.param(type, below(param_count));
      const Value recent = values[values.size() - 1 - below(std::min<std::size_t>(values.size(), 4))];
      return out.type(recent) == type ? recent : out.convert(recent, type);
    };
    while (values.size() < 12) {
      const Scalar type = types.at(below(5) / 2);
      const auto code = static_cast<Opcode>(below(static_cast<int>(Opcode::floor) + 2));
      if (code == Opcode::replace_if && is_float(type)) continue;  // It sees a NaN's bits, which may be any.
      if (code >= Opcode::floor) {
        values.push_back(out.apply(Opcode::select, {operand(Scalar::u1), operand(type), operand(type)}));
      } else if (admits(info(code).domain, type)) {
        Values operands(info(code).operand_count);
        for (Value& value : operands) value = operand(type);
        values.push_back(out.apply(code, operands));
      }
    }
    for (const Value value : values) out.store(out.add_memory({.scalar = out.type(value).scalar}), {}, value);
    return function;
  }

  /// For a slot that is read at several types.
  Bits input() { return awkward(any_type()); }

 private:
  std::uint32_t below(std::size_t count) { return random_() % count; }
  Scalar any_type() { return static_cast<Scalar>(below(scalar_count)); }

  Bits awkward(Scalar type) {
    const auto power = static_cast<std::int64_t>(std::uint64_t{1} << below(bit_width(type)));
    const std::array<std::int64_t, 8> integers{0, 1,     -1,     2,
                                               7, power, ~power, static_cast<std::int64_t>(power - Bits{1})};
    const std::array reals{-0.0, 0.5, 0.1, 1e30, std::nan(""), HUGE_VAL};
    return is_float(type) && below(2) == 0 ? bits_from_double(type, reals.at(below(reals.size())))
                                           : bits_from_integer(type, integers.at(below(integers.size())));
  }

  std::mt19937_64 random_;
};

/// The stored values, with all NaNs made alike.
std::vector<Bits> stored(const Function& function, std::span<const Bits> slots) {
  std::vector<Bits> values(function.values.size());
  std::vector<Bits> results;
  for (const Op& op : function.ops) {
    std::vector<Bits> in;
    for (const Value operand : function.operands(op)) in.push_back(values[operand.index]);
    const Scalar from = in.empty() ? Scalar::u1 : function.type(function.operand(op, 0)).scalar;
    if (op.code == Opcode::store) {
      const double real = bits_to_double(from, in[0]);
      results.push_back(is_float(from) && std::isnan(real) ? ~Bits{0} : in[0]);
      continue;
    }
    const Scalar type = function.type(op.result()).scalar;
    Bits& value = values[op.first_result];
    if (op.code == Opcode::constant) {
      value = op.immediate;
    } else if (op.code == Opcode::param) {
      value = read_bits(type, &slots[op.immediate]);
    } else if (op.code == Opcode::bit_cast) {
      value = evaluate_bit_cast(type, in[0]);
    } else if (op.code == Opcode::select) {
      value = in[0] != 0 ? in[1] : in[2];
    } else {
      value = op.code == Opcode::convert ? evaluate_convert(from, type, in[0]) : evaluate(op.code, from, in);
    }
    EXPECT_TRUE(Interval::of_constant(type, value).within(function[op.result()].range)) << to_text(function);
  }
  return results;
}

TEST(Folding, KeepsTheMeaningOfRandomExpressions) {
  for (std::uint32_t seed = 0; seed < 20000; ++seed) {
    Expressions expressions(seed);
    const Function plain = expressions.build();
    const Function folded = Rewriter(plain).run();
    verify(folded);
    for (int trial = 0; trial < 4; ++trial) {
      const std::array<Bits, param_count> slots{expressions.input(), expressions.input(), expressions.input()};
      ASSERT_EQ(stored(plain, slots), stored(folded, slots)) << "seed " << seed << "\n"
                                                             << to_text(plain) << to_text(folded);
    }
  }
}

}  // namespace
}  // namespace raddle::ir
