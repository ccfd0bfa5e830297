#include "ir/rewriter.h"

#include <memory>
#include <utility>

namespace raddle::ir {

Rewriter::Rewriter(const Function& source)
    : source(source), result_(source.without_code()), replacements_(source.values.size()), out(result_) {}

Function Rewriter::run() {
  out.reserve_like(source);
  rewrite_region(Function::body);
  return finish();
}

void Rewriter::restart(Function empty) {
  for (const Value leaf : std::exchange(mapped_leaves_, {})) bind(leaf, {});
  result_ = std::move(empty);
  std::destroy_at(&out);
  std::construct_at(&out, result_);
}

void Rewriter::rewrite_ops(RegionId region) {
  // The op that holds a region is emitted after it, and keeps its own location.
  const LocationId outer = out.location;
  for (const OpId id : source[region].ops) {
    out.location = source[id].location;
    rewrite(source[id]);
  }
  out.location = outer;
}

Values Rewriter::rewrite_region(RegionId region) {
  rewrite_ops(region);
  return map(source[region].yields);
}

void Rewriter::copy(const Op& op) {
  const Values operands = map(source.operands(op));
  const auto region = [&](int number) { return rewrite_region(op.regions[number]); };
  switch (op.code) {
    case Opcode::if_:
      return bind(op.results(), out.if_(operands[0], [&] { return region(0); }, [&] { return region(1); }));
    case Opcode::for_:
    case Opcode::while_:
      return bind(op.results(),
                  emit_loop(op, {operands.end() - op.result_count, operands.end()}, [&](const Values& carried) {
                    bind(source.carried(op), carried);
                    return region(0);
                  }));
    case Opcode::exit:
      return out.exit(operands[0], {operands.begin() + 1, operands.end()});
    case Opcode::parallel:
      return out.parallel(operands, LoopHints::unpack(op.immediate), [&](const Values& indices) {
        bind(source[op.regions[0]].arguments, indices);
        region(0);
      });
    case Opcode::routine:
      return out.routine(op.immediate, [&] {
        for (const Value parameter : source[op.regions[0]].arguments) {
          bind(parameter, out.add_argument(source.type(parameter)));
        }
        return region(0);
      });
    case Opcode::shuffle:
      return bind(op.result(), out.shuffle(operands[0], operands[1], source.patterns[op.immediate]));
    default:
      break;
  }
  if (info(op.code).effect == Effect::pure) {
    return bind(op.result(), out.pure(op.code, source.type(op.result()), operands, op));
  }
  std::vector<Type> types(op.result_count);
  for (std::uint32_t number = 0; number < op.result_count; ++number) types[number] = source.type(op.result(number));
  const Op& copied = out.emit(op.code, types, operands, op);
  for (std::uint32_t number = 0; number < op.result_count; ++number) bind(op.result(number), copied.result(number));
}

Values Rewriter::emit_loop(const Op& loop, const Values& initial, const Builder::WhileBody& body) {
  if (loop.code == Opcode::while_) return out.while_(initial, body);
  const Values bounds = map(source.operands(loop).first(2));
  return out.for_(bounds[0], bounds[1], initial, [&](Value index, const Values& carried) {
    bind(source[loop.regions[0]].arguments[0], index);
    return body(carried);
  });
}

Value Rewriter::map(Value old) {
  Value& replacement = replacements_[old.index];
  if (!replacement && !source[old].region) {
    const Op& leaf = source[source[old].op];
    replacement = out.pure(leaf.code, source.type(old), {}, leaf);
    mapped_leaves_.push_back(old);
  }
  return replacement;
}

Values Rewriter::map(std::span<const Value> old) {
  Values mapped;
  mapped.reserve(old.size());
  for (const Value value : old) mapped.push_back(map(value));
  return mapped;
}

void Rewriter::bind(std::span<const Value> old, std::span<const Value> replacements) {
  for (std::size_t number = 0; number < old.size(); ++number) bind(old[number], replacements[number]);
}

}  // namespace raddle::ir
