// Every routine has two hidden parameters: how deep the call is, and the key of its own stream of random numbers.
#include "raddle/lang/routine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lang/context.h"
#include "raddle/lang/report.h"

namespace raddle::lang {
namespace {

using enum Opcode;

std::vector<ValueType> types_of(std::span<const Expr> values) {
  std::vector<ValueType> types;
  for (const Expr& value : values) types.push_back(value.type());
  return types;
}

void append(ir::Values& all, const Expr& value) {
  all.insert(all.end(), value.components().begin(), value.components().end());
}

/// The body runs only while the depth allows, and nothing has failed: otherwise a runaway recursion that branches
/// would take for ever to unwind.
ir::Values trace_body(Context& context, const Routine& routine, std::span<const Expr> parameters,
                      const RoutineBody& body) {
  ir::Builder& out = context.builder;
  const int limit = context.settings.max_call_depth;
  const Expr is_shallow = context.wrap(out.apply(le, context.frames.front().call_depth, limit));
  check(is_shallow, ErrorKind::assertion,
        std::array{Piece{fmt::format("calls nest more than {} deep; raise max_call_depth if that is meant", limit)}});
  const Expr is_well = logical_not(context.wrap(context.has_failed()));

  const int block = begin_block();
  std::vector<Place> places;
  places.reserve(routine.results.size());
  for (const ValueType& type : routine.results) places.push_back(declare_before(block, type));
  begin_if(apply(bit_and, {is_shallow, is_well}));
  const std::vector<Expr> results = body(parameters);
  if (results.size() != places.size()) {
    fail(ErrorKind::type, fmt::format("the function must return {} values, not {}", places.size(), results.size()));
  }
  for (std::size_t k = 0; k < places.size(); ++k) places[k].store(results[k]);
  end_if();
  end_block();

  ir::Values yields;
  for (const Place& place : places) append(yields, place.load());
  return yields;
}

void define(Context& context, const Routine& routine, const RoutineBody& body) {
  ir::Builder& out = context.builder;
  out.routine(routine.number, [&] {
    Frame root{.depth = out.depth()};
    root.call_depth = out.add_argument(Scalar::i32);
    root.random_key = out.add_argument(Scalar::u64);
    std::vector<Expr> parameters;
    for (const ValueType& type : routine.parameters) {
      ir::Values components(type.shape.size());
      for (ir::Value& component : components) component = out.add_argument(type.scalar);
      parameters.emplace_back(type, std::move(components));
    }
    std::vector<Frame> caller = std::exchange(context.frames, {std::move(root)});
    ir::Values yields = trace_body(context, routine, parameters, body);
    context.frames = std::move(caller);
    return yields;
  });
}

/// A different key for every call, mixed well enough that nested calls do not meet.
ir::Value callee_key(ir::Builder& out) {
  const auto [key, iteration, count] = next_draw();
  ir::Value mixed = Context::unwrap(key);
  for (const ir::Value part : {Context::unwrap(iteration), out.convert(Context::unwrap(count), Scalar::u64)}) {
    constexpr std::int64_t odd = 0x2545f4914f6cdd1d;
    mixed = out.apply(mul, out.apply(add, {mixed, part}), odd);
    mixed = out.apply(bit_xor, {mixed, out.apply(shr, mixed, 32)});
  }
  return mixed;
}

}  // namespace

std::vector<Expr> call(const void* identity, std::span<const Expr> arguments, std::span<const ValueType> result_types,
                       const RoutineBody& body) {
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  const Routine wanted{std::ssize(context.routines), types_of(arguments), {result_types.begin(), result_types.end()}};
  const auto [entry, is_new] = context.routines.try_emplace({identity, context.settings.bounds}, wanted);
  const Routine& routine = entry->second;
  if (routine.parameters != wanted.parameters || routine.results != wanted.results) {
    fail(ErrorKind::type, "every call of a recursive function must pass and return the same types");
  }
  const ir::LocationId site = out.location;
  if (is_new) define(context, routine, body);
  out.location = site;

  const ir::Value depth = context.frames.front().call_depth;
  ir::Values hidden{depth ? out.apply(add, depth, 1) : out.integer(Scalar::i32, 1), callee_key(out)};
  return context.emit_call(Opcode::call, routine.number, std::move(hidden), arguments, result_types);
}

void Context::reject_out_of_scope(const char* complaint) const {
  const char* hint = ". A recursive call sees none of its caller's values or slices; pass values as arguments";
  fail(ErrorKind::syntax, std::string(complaint) + (frames.front().call_depth ? hint : ""));
}

void check_references(std::span<const Place> places) {
  for (std::size_t k = 0; k < places.size(); ++k) {
    const auto overlaps = [&](const Place& earlier) { return places[k].overlaps(earlier); };
    if (!places[k].is_private() || std::ranges::any_of(places.first(k), overlaps)) {
      fail(ErrorKind::type,
           "a recursive call can take by reference only distinct locals of one iteration; for a field, pass the index");
    }
  }
}

}  // namespace raddle::lang
