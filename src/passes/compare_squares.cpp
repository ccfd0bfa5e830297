#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"
#include "passes/squares.h"

namespace raddle::passes {
namespace {

using namespace ir;

/// A root is compared with a constant, which comes to whether its operand is short of a threshold.
struct RootTest {
  Value root;
  Value square;
  Bits limit;
  bool holds_below;
};

std::optional<RootTest> as_root_test(const Function& function, const Op& comparison) {
  const bool holds_below = function.constant(function.operand(comparison, 1)).has_value();
  const Op* root = function.match(function.operand(comparison, holds_below ? 0 : 1), Opcode::sqrt);
  const std::optional<Bits> limit = function.constant(function.operand(comparison, holds_below ? 1 : 0));
  if (root == nullptr || !limit) return std::nullopt;
  const Scalar type = function.type(root->result()).scalar;
  // Its square is then normal, so it does not matter whether a device keeps subnormals.
  const double size = bits_to_double(type, *limit);
  const bool is_ordinary = size > 0x1p-60 && size < 0x1p60;
  if (is_narrow_float(type) || !is_ordinary) return std::nullopt;
  return RootTest{root->result(), function.operand(*root, 0), *limit, holds_below};
}

/// The least square whose root is not below the limit.
Bits threshold_of(Opcode comparison, Scalar type, const RootTest& test) {
  // Rounded roots never fall, and positive floats are ordered as their bits are.
  const auto is_below = [&](Bits square) {
    const Bits rounded = evaluate(Opcode::sqrt, type, std::array{square});
    const auto operands = test.holds_below ? std::array{rounded, test.limit} : std::array{test.limit, rounded};
    return (evaluate(comparison, type, operands) != 0) == test.holds_below;
  };
  const auto squares = std::views::iota(Bits{0}, bits_from_double(type, HUGE_VAL));
  return *std::ranges::partition_point(squares, is_below);
}

using RootTests = std::map<const Op*, RootTest>;

class Squarer : public Rewriter {
 public:
  Squarer(const Function& function, const RootTests& tests) : Rewriter(function), tests_(tests) {}

 private:
  void rewrite(const Op& op) override {
    const auto found = tests_.find(&op);
    if (found == tests_.end()) return copy(op);
    const RootTest& test = found->second;
    const Value square = map(test.square);
    const Value threshold = out.constant(out.type(square), threshold_of(op.code, out.type(square).scalar, test));
    if (!test.holds_below) return bind(op.result(), out.apply(Opcode::le, {threshold, square}));
    const Value has_root = is_sum_of_squares(source, test.square)
                               ? out.boolean(true)
                               : out.apply(Opcode::le, {out.real(out.type(square), 0), square});
    bind(op.result(), out.apply(Opcode::bit_and, {out.apply(Opcode::lt, {square, threshold}), has_root}));
  }

  const RootTests& tests_;
};

}  // namespace

std::optional<Function> compare_squares(const Function& function) {
  RootTests tests;
  function.walk(Function::body, [&](const Op& op) {
    if (op.code != Opcode::lt && op.code != Opcode::le) return;
    if (const std::optional<RootTest> test = as_root_test(function, op)) tests[&op] = *test;
  });
  if (tests.empty()) return std::nullopt;
  // A root that is needed anyway may be approximate, and what uses it counts on the test of that very value.
  std::vector<std::uint32_t> other_uses = count_uses(function);
  for (const RootTest& test : std::views::values(tests)) --other_uses[test.root.index];
  std::erase_if(tests, [&](const auto& entry) { return other_uses[entry.second.root.index] > 0; });
  if (tests.empty()) return std::nullopt;
  return remove_dead_code(Squarer(function, tests).run());
}

}  // namespace raddle::passes
