#include <algorithm>

#include "fuzz/generator.h"

namespace raddle::fuzz {
namespace {

using enum Opcode;

/// Keeps the interpreter quick, and sums of counts exact.
constexpr std::int64_t max_turns = 10000;
constexpr int max_depth = 4;
constexpr int longest_loop = 70;

/// A combiner that is exact in any order, if the target has one.
std::optional<Opcode> exact_combiner(const Target& target, Dice& dice) {
  if (!is_float(target.scalar())) return dice.pick({add, add, add, sub, mul, min, max, bit_and, bit_or, bit_xor});
  if (dice.is_smooth()) return dice.one_in(8) ? dice.pick({min, max}) : dice.pick({add, add, sub});
  if (!target.storage.holds_counts) return dice.pick({min, max});
  return is_narrow_float(target.scalar()) ? std::nullopt : std::optional(add);
}

}  // namespace

template <class Body>
void Generator::in_scope(const Body& body) {
  Scope outer = scope_;
  ++scope_.depth;
  body();
  scope_ = std::move(outer);
}

void Generator::allocate(const std::vector<std::int64_t>& extents) {
  for (Storage& storage : arena_.allocate(extents)) scope_.targets.push_back({std::move(storage)});
}

void Generator::declare() {
  const ValueType type{dice_.scalar(), dice_.one_in(12) ? Shape::vector(20) : dice_.shape()};
  const bool holds_counts = is_float(type.scalar) && scope_.depth == 0 && !dice_.is_smooth() && dice_.one_in(2);
  const Expr initial = holds_counts            ? small(0)
                       : type.shape.size() > 6 ? leaf(type.scalar)
                                               : value(type, expression_depth_);
  scope_.targets.push_back({{.holds_counts = holds_counts}, lang::declare(lang::coerce(initial, type))});
}

void Generator::write(const Target& target) {
  if (target.role == Role::read) return;
  const Place place = place_in(target, 1);
  if (target.role == Role::flagged) {
    place.store(i32(1));
    return;
  }
  if (target.role == Role::ticketed) {
    const Expr tickets = lang::cast(place.atomic(add, i32(1)), Scalar::u32);
    scope_.tickets->atomic(add, lang::reduce(add, op(mul, tickets, tickets)));
    return;
  }
  const ValueType type{target.scalar(),
                       place.type().shape.size() > 6 || dice_.one_in(4) ? Shape{} : place.type().shape};
  const Expr operand = target.storage.holds_counts ? small(expression_depth_) : value(type, expression_depth_);
  // The compiler may regroup any atomics that other iterations could see, so those must be exact too.
  const bool is_ordered = target.role == Role::free && is_float(type.scalar) && !target.storage.holds_counts;
  const std::optional<Opcode> code = is_ordered ? dice_.pick({add, sub, mul, min, max}) : exact_combiner(target, dice_);
  if (target.role == Role::reduced) {
    place.atomic(target.combiner, operand);
  } else if (code && dice_.one_in(3)) {
    const Expr old = place.atomic(*code, operand);
    if (dice_.one_in(2)) scope_.values.push_back(lang::component(old, 0));
  } else {
    const bool updates = !target.storage.holds_counts && dice_.one_in(3);
    place.store(updates ? op(dice_.pick({add, mul}), place.load(), operand) : operand);
  }
}

/// Of the locals.
Expr Generator::digest() {
  Expr sum = lang::integer(Scalar::i32, 0);
  for (const Target& target : scope_.targets) {
    if (!target.local || !target.is_readable()) continue;
    const Expr cell = target.local->load();
    if (dice_.is_smooth()) {
      sum = op(add, sum, squashed(lang::cast(lang::reduce(add, cell), Scalar::f64)));
      continue;
    }
    const Expr whole = lang::cast(is_float(cell.scalar()) ? op(mul, cell, 8) : cell, Scalar::i32);
    sum = op(add, op(mul, sum, 3), lang::reduce(bit_xor, whole));
  }
  return sum;
}

/// Lets what was computed show in memory.
void Generator::write_all_owned() {
  const Expr locals = digest();
  for (const Target& target : std::vector(scope_.targets)) {
    if (target.role != Role::owned) continue;
    write(target);
    if (target.storage.holds_counts || dice_.one_in(2)) continue;
    const Place place = place_in(target, 0);
    place.store(op(add, place.load(), locals));
  }
}

void Generator::branch() {
  lang::begin_if(condition(expression_depth_));
  in_scope([&] { statements(dice_.between(1, 3)); });
  if (dice_.one_in(2)) {
    lang::begin_else();
    in_scope([&] { statements(dice_.between(1, 3)); });
  }
  lang::end_if();
}

void Generator::jump() {
  const int kind = dice_.below(3);
  if (!(kind == 0 ? scope_.can_break : kind == 1 ? scope_.can_continue : !scope_.blocks.empty())) return;
  const bool is_conditional = !dice_.one_in(10);
  if (is_conditional) {
    lang::begin_if(condition(1));
    in_scope([&] { statements(dice_.below(2)); });
  }
  if (kind == 0) lang::break_loop();
  if (kind == 1) lang::continue_loop();
  if (kind == 2) lang::leave_block(dice_.pick_from(scope_.blocks));
  if (is_conditional) lang::end_if();
}

void Generator::counted_loop() {
  std::vector<lang::Range> ranges;
  std::vector<Term> indices;
  for (int axes = dice_.pick({1, 1, 1, 2}); axes > 0; --axes) {
    const int low = dice_.between(-2, 2);
    const Expr begin = dice_.one_in(4) ? op(add, op(bit_and, small(1), 3), low) : known(low);
    const int high = low + (indices.empty() ? 7 : 3);
    ranges.push_back(
        {begin, dice_.one_in(2) ? op(min, op(add, small(1), low), high) : known(dice_.between(low, high))});
    indices.push_back({{}, low, high - 1});
  }
  if (ranges.size() == 1 && dice_.one_in(5)) {
    const int step = dice_.pick({2, 3, -1, -2});
    const lang::Range backwards{op(sub, ranges[0].end, 1), op(sub, ranges[0].begin, 1)};
    indices[0].value = lang::begin_for(step > 0 ? ranges[0] : backwards, known(step), {.serial = true});
  } else {
    for (std::size_t axis = 0; const Expr& value : lang::begin_for(ranges, {.serial = true}))
      indices[axis++].value = value;
  }
  in_scope([&] {
    scope_.terms.insert(scope_.terms.end(), indices.begin(), indices.end());
    scope_.turns *= indices.size() == 1 ? 7 : 21;
    scope_.can_break = scope_.can_continue = true;
    statements(dice_.between(1, 4));
  });
  lang::end_loop();
}

/// A long loop that only reads and sums, along which the compiler may lay the lanes.
void Generator::reduction_loop() {
  const std::size_t first = scope_.targets.size();
  for (int count = dice_.between(1, 2); count > 0; --count) declare();
  const int low = dice_.between(-2, 2);
  const int high = low + dice_.pick({8, 16, 17, 33, longest_loop});
  const Expr begin = dice_.one_in(3) ? op(add, small(1), low) : known(low);
  const lang::Range range{begin, dice_.one_in(3) ? op(sub, i32(high), op(mul, small(1), 5)) : known(high)};
  const Expr index = lang::begin_for({&range, 1}, {.serial = true}).front();
  in_scope([&] {
    scope_.terms.insert(scope_.terms.end(), 3, {index, low, high - 1});
    for (Target& target : std::span(scope_.targets).subspan(first)) {
      const std::optional<Opcode> combiner = exact_combiner(target, dice_);
      target.role = combiner ? Role::reduced : Role::read;
      target.combiner = combiner.value_or(add);
    }
    for (std::size_t k = first; k < scope_.targets.size(); ++k) {
      lang::begin_if(dice_.one_in(2) ? lang::boolean(true) : condition(1));
      write(Target(scope_.targets[k]));
      lang::end_if();
    }
  });
  lang::end_loop();
}

void Generator::conditional_loop() {
  const Place fuel = lang::declare(dice_.one_in(2) ? small(1) : known(dice_.below(8)));
  lang::begin_loop();
  const Expr left = fuel.atomic(sub, i32(1));
  const Expr has_fuel = op(lt, i32(0), left);
  lang::loop_while(dice_.one_in(2) ? has_fuel : lang::logical_and(has_fuel, [&] { return condition(1); }));
  in_scope([&] {
    scope_.terms.push_back({left, 1, 7});
    scope_.turns *= 7;
    scope_.can_break = scope_.can_continue = true;
    statements(dice_.between(1, 4));
  });
  lang::end_loop();
  scope_.values.push_back(fuel.load());
}

void Generator::statement() {
  const bool can_nest = scope_.depth < max_depth;
  const bool can_loop = can_nest && scope_.turns * 7 <= max_turns;
  const int kind = dice_.below(20);
  if (kind < 2) {
    declare();
  } else if (kind < 4) {
    scope_.values.push_back(scalar(dice_.scalar(), expression_depth_));
  } else if (kind < 7 && can_nest) {
    branch();
  } else if (kind < 9 && can_loop) {
    counted_loop();
  } else if (kind == 9 && can_loop) {
    conditional_loop();
  } else if (kind == 10 && can_nest) {
    in_scope([&] {
      scope_.blocks.push_back(lang::begin_block());
      statements(dice_.between(2, 4));
      lang::end_block();
    });
  } else if (kind > 10 && kind < 14) {
    jump();
  } else if (kind == 14 && scope_.turns * longest_loop <= max_turns) {
    reduction_loop();
  } else if (!scope_.targets.empty()) {
    // The newest are likelier, so that locals are assigned in the control flow that follows them.
    const int choice = std::max({dice_.below(scope_.targets.size()), dice_.below(scope_.targets.size())});
    write(Target(scope_.targets[choice]));
  }
}

void Generator::statements(int count) {
  for (; count > 0 && statements_left_ > 0; --count) {
    --statements_left_;
    statement();
  }
}

void Generator::assign_role(Target& target, const std::vector<Term>& indices, bool prefers_owning) {
  const int kind = prefers_owning || !strays(1) ? 0 : dice_.below(12);
  const std::optional<Opcode> combiner = exact_combiner(target, dice_);
  target.role = Role::read;
  if (kind < 3 && !target.local && share_out(target, indices)) {
    target.role = Role::owned;
  } else if (kind >= 3 && kind < 7 && combiner) {
    target.role = Role::reduced;
    target.combiner = *combiner;
  } else if (kind == 7 && dice_.one_in(2)) {
    target.role = is_integer(target.scalar()) && dice_.one_in(2) ? Role::ticketed : Role::flagged;
  }
  if (target.role == Role::owned) return;
  target.shares.clear();
  if (dice_.is_smooth() && !target.local && !is_pipeline_ && !dice_.one_in(3)) make_stencil(target, indices);
}

Generator::Domain Generator::domain() {
  const int rank = dice_.pick({1, 1, 1, 2, 2, 3});
  Domain domain;
  auto& [ranges, indices, room, turns, config] = domain;
  for (int axis = 0; axis < rank; ++axis) {
    int count = axis < rank - 1                 ? dice_.pick({1, 2, 3, 5, 9})
                : rank == 1 && dice_.one_in(10) ? dice_.pick({1000, 4099})
                                                : dice_.pick({0, 1, 3, 8, 15, 16, 17, 31, 32, 33, 64, 70, 131});
    if (dice_.is_smooth()) count %= axis < rank - 1 ? 5 : 37;  // These kernels are interpreted many times.
    const int low = dice_.one_in(3) ? dice_.between(-5, 5) : 0;
    ranges.push_back({known(low), known(low + count)});
    // Bounds that an earlier task computed, and 64-bit ones.
    if (dice_.one_in(8)) ranges.back().end = op(sub, ranges.back().end, small(1));
    if (dice_.one_in(16)) ranges.back().end = arena_.parameter(Scalar::i64, low + count);
    indices.push_back({{}, low, low + std::max(count, 1) - 1});
    const int spread = is_pipeline_ ? 1 : dice_.pick({1, 1, 1, 2, 3});
    room.push_back((std::int64_t{std::max(count, 1)} * spread) + dice_.pick({0, 0, is_pipeline_ ? 1 : 2}));
    turns *= std::max(count, 1);
  }
  config = {.block_size = dice_.pick({0, 0, 32, 96}),
            .max_threads = dice_.pick({0, 0, 0, 1}),
            .lanes = dice_.pick({0, 0, 0, 0, 0, 0, 1, 2, 4, 16, 32, 64}),
            .concurrent = !is_pipeline_ && dice_.one_in(2)};
  return domain;
}

void Generator::parallel_loop(const Domain& domain) {
  if (strays(2)) allocate(domain.room);
  const std::size_t first_output = scope_.targets.size();
  allocate(domain.room);

  std::vector<Term> indices = domain.indices;
  for (std::size_t axis = 0; const Expr& value : lang::begin_for(domain.ranges, domain.config))
    indices[axis++].value = value;
  in_scope([&] {
    scope_.terms = indices;
    scope_.turns = is_pipeline_ ? max_turns : domain.turns;  // Inner loops prevent fusion.
    scope_.can_continue = true;
    for (std::size_t k = 0; k < scope_.targets.size(); ++k) assign_role(scope_.targets[k], indices, k >= first_output);
    if (dice_.one_in(2)) declare();
    statements(dice_.between(1, 8));
    write_all_owned();
  });
  lang::end_loop();
}

void Generator::kernel() {
  // Small kernels find most faults, and are the easiest to read when they do.
  is_pipeline_ = dice_.one_in(3);
  const int size = is_pipeline_ ? 1 : dice_.pick({1, 1, 2, 3});
  expression_depth_ = dice_.between(1, size + 1);
  scope_.tickets = lang::declare(lang::integer(Scalar::u32, 0));
  for (int count = dice_.between(1, size); count > 0; --count) {
    std::vector<std::int64_t> extents(dice_.pick({0, 1, 1, 1, 2}));
    for (std::int64_t& extent : extents) extent = dice_.pick({1, 4, 7, 32, extents.size() == 1 ? 300 : 10});
    allocate(extents);
  }
  const std::optional<Domain> shared = is_pipeline_ ? std::optional(domain()) : std::nullopt;
  for (int loops = shared ? dice_.between(2, 4) : dice_.between(1, size); loops > 0; --loops) {
    statements_left_ = size * size * 3;
    if (dice_.one_in(2)) declare();
    if (!shared || dice_.one_in(2)) statements(dice_.below(size + 1));
    parallel_loop(shared ? *shared : domain());
  }
  statements_left_ = size;
  statements(dice_.below(size + 1));
  if (dice_.is_smooth()) place_in(Target(scope_.targets.front()), 0).atomic(add, digest());

  Trace& trace = Trace::current();
  trace.add_result({Scalar::u32}).store(scope_.tickets->load());
  for (const Target& target : scope_.targets) {
    if (target.local) trace.add_result(target.local->type()).store(target.local->load());
  }
}

}  // namespace raddle::fuzz
