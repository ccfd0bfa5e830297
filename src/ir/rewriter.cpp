#include "ir/rewriter.h"

namespace raddle::ir {

Rewriter::Rewriter(const Function& source)
    : source(source), result_(source.without_code()), replacements_(source.values.size()), out(result_) {}

Function Rewriter::run() {
  rewrite_region(Function::body);
  return finish();
}

Values Rewriter::rewrite_region(RegionId region) {
  for (const OpId id : source[region].ops) {
    out.location = source[id].location;
    rewrite(source[id]);
  }
  return map(source[region].yields);
}

void Rewriter::copy(const Op& op) {
  if (op.is_loop()) return copy_loop(op);
  const Values operands = map(source.operands(op));
  // An op is made after its regions, which move the location on.
  const auto region = [&](int number) {
    const Values yields = rewrite_region(op.regions[number]);
    out.location = op.location;
    return yields;
  };
  switch (op.code) {
    case Opcode::if_:
      return bind(op.results(), out.if_(operands[0], [&] { return region(0); }, [&] { return region(1); }));
    case Opcode::exit:
      return out.exit(operands[0], {operands.begin() + 1, operands.end()});
    case Opcode::parallel:
      return out.parallel(operands, LoopHints::unpack(op.immediate), [&](const Values& indices) {
        bind(source[op.regions[0]].arguments, indices);
        region(0);
      });
    case Opcode::shuffle:
      return bind(op.result(), out.shuffle(operands[0], operands[1], source.patterns[op.immediate]));
    default:
      break;
  }
  if (info(op.code).effect == Effect::pure) {
    return bind(op.result(), out.pure(op.code, source.type(op.result()), operands, op));
  }
  std::array<Type, 2> types;
  for (std::uint32_t number = 0; number < op.result_count; ++number) types.at(number) = source.type(op.result(number));
  const Op& copied = out.emit(op.code, {types.data(), op.result_count}, operands, op);
  for (std::uint32_t number = 0; number < op.result_count; ++number) bind(op.result(number), copied.result(number));
}

void Rewriter::copy_loop(const Op& loop) {
  const Values operands = map(source.operands(loop));
  const Values initial(operands.end() - loop.result_count, operands.end());
  const std::span<const Value> arguments = source[loop.regions[0]].arguments;
  const auto body = [&](const Values& carried) {
    bind(arguments.last(carried.size()), carried);
    const Values yields = rewrite_region(loop.regions[0]);
    out.location = loop.location;
    return yields;
  };
  if (loop.code == Opcode::while_) return bind(loop.results(), out.while_(initial, body));
  bind(loop.results(), out.for_(operands[0], operands[1], initial, [&](Value index, const Values& carried) {
    bind(arguments[0], index);
    return body(carried);
  }));
}

Value Rewriter::map(Value old) {
  Value& replacement = replacements_[old.index];
  if (!replacement && !source[old].region) {
    const Op& leaf = source[source[old].op];
    replacement = out.pure(leaf.code, source.type(old), {}, leaf);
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
