#include <fmt/core.h>

#include "algorithms/library_kernel.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "tensor/trail.h"

namespace raddle::tensor {
namespace {

/// A thread goes along each line of the middle one of three axes.
Tensor scan_lines(Opcode code, const Tensor& x) {
  const auto routine = [code, shape = x.shape()](std::span<const View> inputs, const View& output) {
    const auto body = [&](const algorithms::Parameters& given) {
      using lang::notation::operate;
      const lang::Expr zero = lang::integer(Scalar::i64, 0);
      const lang::Expr& length = given.numbers[1];
      const lang::Expr& inner = given.numbers[2];
      const std::array<lang::Range, 2> lines{{{zero, given.numbers[0]}, {zero, inner}}};
      const std::vector<lang::Expr> line = lang::begin_for(lines);
      const lang::Place total = lang::declare(lang::coerce(lang::boolean(code == Opcode::mul), output.element_type()));
      lib::repeat(length, [&](const lang::Expr& step) {
        const lang::Expr row = operate(Opcode::add, operate(Opcode::mul, line[0], length), step);
        const lang::Expr place = operate(Opcode::add, operate(Opcode::mul, row, inner), line[1]);
        total.store(operate(code, total.load(), given.arrays[0].at({place}).load()));
        given.arrays[1].at({place}).store(total.load());
      });
      lang::end_loop();
    };
    algorithms::launch(code == Opcode::add ? "tensor_sums" : "tensor_products", {inputs[0], output},
                       {shape[0], shape[1], shape[2]}, body);
  };
  return with_scan_gradient(call(routine, x.type(), x.shape(), {x}), x, code == Opcode::mul);
}

/// A long line is scanned in pieces, which is both parallel and accurate.
Tensor scan_middle(Opcode code, const Tensor& x) {
  constexpr std::int64_t piece = 256;
  const auto [outer, length, inner] = std::array{x.shape()[0], x.shape()[1], x.shape()[2]};
  if (length <= 4 * piece) return scan_lines(code, x);
  const int neutral = code == Opcode::mul ? 1 : 0;
  const std::int64_t pieces = (length + piece - 1) / piece;
  const Tensor padded = pad(x, {{0, 0}, {0, (pieces * piece) - length}, {0, 0}}, neutral);
  const Tensor within =
      reshape(scan_lines(code, reshape(padded, {outer * pieces, piece, inner})), {outer, pieces, piece, inner});
  const Tensor totals = scan_middle(code, reshape(slice(within, 2, {-1}), {outer, pieces, inner}));
  const Tensor before = expand_dims(pad(totals, {{0, 0}, {1, -1}, {0, 0}}, neutral), {2});
  return slice(reshape(code == Opcode::add ? before + within : before * within, padded.shape()), 1, {0, length});
}

Tensor scan(Opcode code, const Tensor& x, int axis, bool has_initial, Type type) {
  axis = checked_axis(axis, x);
  const auto middle = x.shape().begin() + axis;
  const Sizes lines{count_of({x.shape().begin(), middle}), *middle, count_of({middle + 1, x.shape().end()})};
  const Tensor wide = astype(astype(x, type), type == Scalar::u1 ? Scalar::i64 : widened(type));
  const Tensor result = astype(reshape(scan_middle(code, reshape(wide, lines)), x.shape()), type);
  Widths widths(x.rank());
  widths[axis][0] = has_initial ? 1 : 0;
  return copy(pad(result, widths, code == Opcode::mul));
}

}  // namespace

Tensor cumulative_sum(const Tensor& x, int axis, bool has_initial, std::optional<Type> type) {
  return scan(Opcode::add, x, axis, has_initial, type.value_or(type_of_sum(x.type())));
}

Tensor cumulative_prod(const Tensor& x, int axis, bool has_initial, std::optional<Type> type) {
  return scan(Opcode::mul, x, axis, has_initial, type.value_or(type_of_sum(x.type())));
}

Tensor diff(const Tensor& x, int axis, int order) {
  if (order < 0) reject(fmt::format("the order of a difference cannot be {}", order));
  axis = checked_axis(axis, x);
  Tensor result = copy(x);
  for (; order > 0 && result.shape()[axis] > 0; --order) {
    const Tensor later = slice(result, axis, {1});
    const Tensor earlier = slice(result, axis, {0, -1});
    result = x.type() == Scalar::u1 ? later ^ earlier : later - earlier;
  }
  return result;
}

}  // namespace raddle::tensor
