// Building vectors and matrices, and taking them apart.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lang/complex_ops.h"
#include "lang/context.h"
#include "lang/indices.h"
#include "lang/rolled.h"
#include "lang/size_limit.h"

namespace raddle::lang {
namespace {

void check_size(Shape shape, std::size_t count) {
  check_size_limit(shape);
  if (count == 0) fail(ErrorKind::type, "a vector or matrix needs at least one component");
  if (std::cmp_not_equal(shape.size(), count)) {
    fail(ErrorKind::type, fmt::format("expected {} components, not {}", shape.size(), count));
  }
}

/// Of two matrices of one scalar type.
Expr multiply_by_loops(const Expr& a, const Expr& b) {
  const Context& context = Context::current();
  ir::Builder& out = context.builder;
  const auto count_to = [&](int count, const std::function<void(const Expr&)>& body) {
    out.for_(out.integer(Scalar::i32, 0), out.integer(Scalar::i32, count), [&](ir::Value k) { body(context.wrap(k)); });
  };
  const Place left = declare(a);
  const Place right = declare(b);
  const Expr nothing = constant(a.scalar(), ir::identity(Opcode::add, a.scalar()));
  const Place product = declare(broadcast(nothing, Shape::matrix(a.shape().rows, b.shape().columns)));
  count_to(a.shape().rows, [&](const Expr& row) {
    count_to(b.shape().columns, [&](const Expr& column) {
      const Place sum = declare(nothing);
      count_to(a.shape().columns, [&](const Expr& k) {
        const Expr factor = left.element(std::array{row, k}).load();
        sum.atomic(Opcode::add, apply(Opcode::mul, {factor, right.element(std::array{k, column}).load()}));
      });
      product.element(std::array{row, column}).store(sum.load());
    });
  });
  return product.load();
}

}  // namespace

void check_size_limit(Shape shape) {
  constexpr std::int64_t most = 1 << 20;
  if (std::int64_t{shape.rows} * shape.columns > most) {
    fail(ErrorKind::type, fmt::format("a vector or matrix has at most {} components; use a field or an array", most));
  }
}

Expr compose(Shape shape, std::span<const Expr> parts) {
  Scalar type = Scalar::u1;
  for (const Expr& part : parts) {
    if (is_complex(part) && shape.is_complex && parts.size() == 1) return part;
    require_real(part, "a vector or matrix");
    type = promote(type, part.scalar());
  }
  const Context& context = Context::current();
  ir::Builder& out = context.builder;
  ir::Values components;
  for (const Expr& part : parts) {
    for (const ir::Value component : part.components()) components.push_back(out.convert(component, type));
  }
  check_size(shape, components.size());
  if (shape.is_complex) return make_complex(context.wrap(components[0]), context.wrap(components[1]));
  return {{type, shape}, std::move(components)};
}

Expr broadcast(const Expr& scalar, Shape shape) {
  check_size(shape, std::max<std::int64_t>(std::int64_t{shape.rows} * shape.columns, 0));
  return {{scalar.scalar(), shape}, ir::Values(shape.size(), Context::unwrap(scalar))};
}

Expr component(const Expr& a, int number) { return pick(a, {&number, 1}, {}); }

Expr pick(const Expr& a, std::span<const int> numbers, Shape shape) {
  check_size(shape, numbers.size());
  const ir::Values& all = a.components();
  ir::Values components;
  for (const int number : numbers) {
    if (number < 0 || number >= std::ssize(all)) {
      fail(ErrorKind::index, fmt::format("index {} is out of range for {}", number, to_string(a.type())));
    }
    components.push_back(all[number]);
  }
  return {{a.scalar(), shape}, std::move(components)};
}

Expr element(const Expr& a, std::span<const Expr> indices) {
  const Context& context = Context::current();
  const ir::Value wanted = component_number(a.type(), indices);
  const ir::Values& all = a.components();
  if (const std::optional<Bits> number = context.builder.function().constant(wanted)) return context.wrap(all[*number]);
  if (std::ssize(all) > Rolled::most_unrolled) {
    ir::Builder& out = context.builder;
    const ir::Value nearest = out.apply(Opcode::max, out.apply(Opcode::min, wanted, std::ssize(all) - 1), 0);
    if (const std::optional<Rolled> rolled = Rolled::of(all)) return context.wrap(rolled->at(nearest));
    const Place table = declare({{a.scalar(), Shape::vector(a.shape().size())}, all});
    return table.element(std::array{context.wrap(nearest)}).load();
  }
  ir::Value found = all.front();
  for (int number = 1; number < std::ssize(all); ++number) {
    found = context.builder.select(context.builder.apply(Opcode::eq, wanted, number), all[number], found);
  }
  return context.wrap(found);
}

Expr line(const Expr& matrix, int axis, const Expr& index) {
  return gather_line(matrix.type(), axis, index, [&](std::span<const Expr> at) { return element(matrix, at); });
}

Expr reduce(Opcode code, const Expr& a) {
  require_real(a, "a reduction over components");
  const Context& context = Context::current();
  const ir::Values& all = a.components();
  Expr total = context.wrap(all.front());
  if (const std::optional<Rolled> rolled = Rolled::of(all)) {
    ir::Builder& out = context.builder;
    const auto step = [&](const Expr& so_far, ir::Value number) {
      return Context::unwrap(apply(code, {so_far, context.wrap(rolled->at(number))}));
    };
    // The first step settles the type, which for a sum of u1 is not theirs.
    const ir::Value first = step(context.wrap(rolled->at(out.integer(Scalar::i32, 0))), out.integer(Scalar::i32, 1));
    const auto turn = [&](ir::Value number, const ir::Values& carried) {
      return ir::Values{step(context.wrap(carried[0]), number)};
    };
    return context.wrap(
        out.for_(out.integer(Scalar::i32, 2), out.integer(Scalar::i32, std::ssize(all)), {first}, turn)[0]);
  }
  for (const ir::Value next : std::span(all).subspan(1)) total = apply(code, {total, context.wrap(next)});
  return total;
}

Expr transpose(const Expr& matrix) {
  const auto [rank, rows, columns, is_complex] = matrix.shape();
  if (rank < 2) {
    fail(ErrorKind::type,
         fmt::format("{} has no transpose; for a column times a row, use `outer_product`", to_string(matrix.type())));
  }
  std::vector<int> numbers;
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) numbers.push_back((row * columns) + column);
  }
  return pick(matrix, numbers, Shape::matrix(columns, rows));  // NOLINT(readability-suspicious-call-argument)
}

Expr matmul(const Expr& a, const Expr& b) {
  require_real(a, "a matrix product");
  require_real(b, "a matrix product");
  // A vector on the left is a row.
  const int rows = a.shape().rank == 2 ? a.shape().rows : 1;
  const int inner = a.shape().size() / rows;
  const int columns = b.shape().columns;
  if (a.shape().rank == 0 || b.shape().rank == 0 || inner != b.shape().rows) {
    fail(ErrorKind::type, fmt::format("cannot multiply {} by {}", to_string(a.type()), to_string(b.type())));
  }
  Scalar type = promote(a.scalar(), b.scalar());
  if (type == Scalar::u1) type = default_integer();
  const int rank = a.shape().rank + b.shape().rank - 2;
  const Shape shape = rank == 2 ? Shape::matrix(rows, columns) : rank == 1 ? Shape::vector(rows * columns) : Shape{};
  if (rank == 0 && inner > Rolled::most_unrolled) return reduce(Opcode::add, apply(Opcode::mul, {a, b}));
  const ir::Values left = cast(a, type).components();
  const ir::Values right = cast(b, type).components();
  if (std::max(a.shape().size(), b.shape().size()) > Rolled::most_unrolled) {
    const Expr product =
        multiply_by_loops({{type, Shape::matrix(rows, inner)}, left}, {{type, Shape::matrix(inner, columns)}, right});
    return {{type, shape}, product.components()};
  }

  ir::Builder& out = Context::current().builder;
  ir::Values components;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      ir::Value sum = out.constant(type, ir::identity(Opcode::add, type));
      for (int k = 0; k < inner; ++k) {
        const ir::Value product = out.apply(Opcode::mul, {left[(row * inner) + k], right[(k * columns) + column]});
        sum = out.apply(Opcode::add, {sum, product});
      }
      components.push_back(sum);
    }
  }
  return {{type, shape}, std::move(components)};
}

}  // namespace raddle::lang
