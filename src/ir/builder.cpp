#include "ir/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "ir/queries.h"

namespace raddle::ir {
namespace {

/// Passes recurse into regions, so this bounds their use of the stack.
constexpr std::size_t max_nesting = 1000;

bool is_leaf(Opcode code) { return code == Opcode::constant || code == Opcode::param; }

Values joined(std::initializer_list<Value> first, std::span<const Value> rest) {
  Values all(first);
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

}  // namespace

Builder::Builder(Function& function) : function_(function), open_{Function::body}, region_depths_{0} {}

void Builder::reserve_like(const Function& other) {
  const auto roomy = [](std::size_t count) { return count + (count / 4); };
  function_.ops.reserve(roomy(other.ops.size()));
  function_.values.reserve(roomy(other.values.size()));
  function_.operand_pool.reserve(roomy(other.operand_pool.size()));
  numbered_.reserve(roomy(other.values.size()));
}

Value Builder::constant(Type type, Bits bits) {
  return pure(Opcode::constant, type, {}, {.immediate = static_cast<std::int64_t>(bits)});
}

Value Builder::param(Scalar type, std::uint32_t slot) { return pure(Opcode::param, type, {}, {.immediate = slot}); }

Value Builder::pure(Opcode code, Type result, std::span<const Value> operands, const Attributes& attributes) {
  Numbering::Key key{code, attributes.combiner, result, {}, attributes.immediate};
  std::ranges::copy(operands, key.operands.begin());
  operands = {key.operands.data(), operands.size()};
  if (!simplifies && !is_leaf(code)) return emit(code, {&result, 1}, operands, attributes).result();

  if (info(code).is(OpInfo::commutes)) {
    const auto order = [&](Value value) { return std::pair(function_.constant(value).has_value(), value.index); };
    if (order(key.operands[1]) < order(key.operands[0])) std::swap(key.operands[0], key.operands[1]);
  }
  if (const Value found = numbered_.find(key); found && is_visible(found)) return found;
  Value value = fold(*this, code, result, operands, attributes);
  if (!value) {
    const Interval range = result_range(code, result, operands, attributes);
    value = range.low == range.high && code != Opcode::constant
                ? integer(result, range.low)
                : emit(code, {&result, 1}, operands, attributes).result();
  }
  numbered_.set(key, value);
  return value;
}

Value Builder::apply(Opcode code, std::span<const Value> operands) {
  int lanes = 1;
  for (const Value operand : operands) lanes = std::max<int>(lanes, type(operand).lanes);
  std::array<Value, 3> even;
  for (std::size_t number = 0; number < operands.size(); ++number) {
    even[number] =
        std::cmp_equal(type(operands[number]).lanes, lanes) ? operands[number] : splat(operands[number], lanes);
  }
  const Scalar result = info(code).is(OpInfo::compares) ? Scalar::u1 : type(operands.back()).scalar;
  const Tile tile = type(operands.back()).tile;
  return pure(code, tile ? Type(result, tile) : Type(result, lanes), {even.data(), operands.size()});
}

Value Builder::shuffle(Value a, Value b, std::vector<int> pattern) {
  const Type result(type(a).scalar, static_cast<int>(pattern.size()));
  const std::string bytes(reinterpret_cast<const char*>(pattern.data()), pattern.size() * sizeof(int));
  const auto [entry, is_new] = pattern_numbers_.try_emplace(bytes, function_.patterns.size());
  if (is_new) function_.patterns.push_back(std::move(pattern));
  return pure(Opcode::shuffle, result, std::array{a, b}, {.immediate = entry->second});
}

Value Builder::extract(Value vector, int lane) {
  return pure(Opcode::extract, type(vector).scalar, {&vector, 1}, {.immediate = lane});
}

Value Builder::reduce(Opcode combiner, Value vector) {
  return pure(Opcode::reduce, type(vector).scalar, {&vector, 1}, {.combiner = combiner});
}

const Op& Builder::emit(Opcode code, std::span<const Type> results, std::span<const Value> operands,
                        const Attributes& attributes) {
  const OpId id{static_cast<std::uint32_t>(function_.ops.size())};
  const RegionId region = is_leaf(code) ? RegionId{} : open_[insertion_depth_];
  Op op{attributes,
        code,
        region ? location : LocationId{},
        static_cast<std::uint32_t>(function_.operand_pool.size()),
        static_cast<std::uint32_t>(operands.size()),
        static_cast<std::uint32_t>(function_.values.size()),
        static_cast<std::uint32_t>(results.size())};
  for (const Type result : results) add_value(result, id, region);
  if (info(code).effect == Effect::pure && results.size() == 1) {
    function_.values.back().range = result_range(code, results[0], operands, attributes);
  }
  function_.operand_pool.insert(function_.operand_pool.end(), operands.begin(), operands.end());
  if (region) function_.regions[region.index].ops.push_back(id);
  return function_.ops.emplace_back(op);
}

Value Builder::add_value(Type type, OpId op, RegionId region) {
  function_.values.push_back({type, op, region, Interval::of(type.scalar)});
  return {static_cast<std::uint32_t>(function_.values.size() - 1)};
}

Interval Builder::result_range(Opcode code, Type result, std::span<const Value> operands,
                               const Attributes& attributes) const {
  if (is_float(result.scalar)) return {};
  if (info(code).is(OpInfo::elementwise) && !operands.empty()) {
    return infer_range(code, type(operands[0]).scalar, std::array{range(operands.front()), range(operands.back())});
  }
  switch (code) {
    case Opcode::constant:
      return Interval::of_constant(result.scalar, static_cast<Bits>(attributes.immediate));
    case Opcode::select:
      return operands.size() == 3 ? range(operands[1]).join(range(operands[2])) : Interval{};
    case Opcode::convert:
    case Opcode::splat:
    case Opcode::extract:
      return operands.empty() ? Interval{} : range(operands[0]).wrapped_to(result.scalar);
    case Opcode::iota:
      return Interval{0, result.lanes - 1}.wrapped_to(result.scalar);
    case Opcode::thread_index:
      return {0, 1023};
    case Opcode::live_threads:
      return {1, 1024};
    case Opcode::worker_index:
    case Opcode::block_index:
    case Opcode::block_count:
      return {0, Interval::of(Scalar::i32).high};
    default:
      return Interval::of(result.scalar);
  }
}

MemoryId Builder::add_memory(Memory memory) {
  function_.memories.push_back(std::move(memory));
  return {static_cast<std::uint32_t>(function_.memories.size() - 1)};
}

MemoryId Builder::add_memory(Space space, Scalar scalar, std::int64_t size) {
  return add_memory({.space = space, .scalar = scalar, .layout = Layout::row_major({&size, 1})});
}

Value Builder::load(MemoryId memory, std::span<const Value> subscript, std::int64_t displacement) {
  const Type result = function_[memory].cell();
  return emit(Opcode::load, {&result, 1}, subscript, {displacement, memory}).result();
}

void Builder::store(MemoryId memory, std::span<const Value> subscript, Value value, std::int64_t displacement) {
  emit(Opcode::store, {}, joined({value}, subscript), {displacement, memory});
}

Value Builder::atomic(Opcode combiner, MemoryId memory, std::span<const Value> subscript, Value value,
                      std::int64_t displacement) {
  const Type result = type(value);
  return emit(Opcode::atomic, {&result, 1}, joined({value}, subscript), {displacement, memory, combiner}).result();
}

Value Builder::combine(Opcode combiner, Value old, std::span<const Value> operands) {
  return apply(combiner, joined({old}, operands));
}

Value Builder::load_lanes(MemoryId memory, Value mask, Value offset, std::int64_t displacement) {
  const Type result = type(mask).with(function_[memory].scalar);
  return emit(Opcode::load_lanes, {&result, 1}, std::array{mask, offset}, {displacement, memory}).result();
}

void Builder::store_lanes(MemoryId memory, Value mask, Value offset, Value value, std::int64_t displacement) {
  emit(Opcode::store_lanes, {}, std::array{value, mask, offset}, {displacement, memory});
}

Values Builder::if_(Value condition, const Branch& then, const Branch& otherwise) {
  if (const std::optional<Bits> holds = function_.constant(condition); holds && simplifies) {
    return *holds != 0 ? then() : otherwise();
  }
  open_region();
  const Values taken = then();
  const RegionId first = close_region(taken);
  open_region();
  const Values skipped = otherwise();
  const RegionId second = close_region(skipped);

  Values results(taken.size());
  if (!simplifies || !function_[first].ops.empty() || !function_[second].ops.empty()) {
    results = emit(Opcode::if_, types(taken), {&condition, 1}, {.regions = {first, second}}).results();
  }
  for (std::size_t number = 0; number < results.size(); ++number) {
    if (simplifies && is_visible(taken[number]) && is_visible(skipped[number])) {
      results[number] = select(condition, taken[number], skipped[number]);
    } else {
      function_.values[results[number].index].range = range(taken[number]).join(range(skipped[number]));
    }
  }
  return results;
}

void Builder::if_(Value condition, const std::function<void()>& then) {
  if_(
      condition,
      [&] {
        then();
        return Values{};
      },
      [] { return Values{}; });
}

Values Builder::for_(Value begin, Value end, const Values& initial, const ForBody& body) {
  if (simplifies && (begin == end || range(begin).low >= range(end).high)) return initial;
  open_region();
  const Value index = add_index(begin, end);
  const RegionId region = close_region(body(index, add_arguments(initial)));
  return emit(Opcode::for_, types(initial), joined({begin, end}, initial), {.regions = {region}}).results();
}

void Builder::for_(Value begin, Value end, const std::function<void(Value)>& body) {
  for_(begin, end, {}, [&](Value index, const Values&) {
    body(index);
    return Values{};
  });
}

Values Builder::while_(const Values& initial, const WhileBody& body) {
  open_region();
  const RegionId region = close_region(body(add_arguments(initial)));
  return emit(Opcode::while_, types(initial), initial, {.regions = {region}}).results();
}

void Builder::exit(Value condition, const Values& results) {
  if (!simplifies || function_.constant(condition) != 0) emit(Opcode::exit, {}, joined({condition}, results));
}

void Builder::parallel(const Values& bounds, LoopHints hints, const ParallelBody& body) {
  open_region();
  Values indices;
  for (std::size_t axis = 0; axis < bounds.size(); axis += 2) {
    indices.push_back(add_index(bounds[axis], bounds[axis + 1]));
  }
  body(indices);
  emit(Opcode::parallel, {}, bounds, {.immediate = hints.pack(), .regions = {close_region()}});
}

void Builder::routine(std::int64_t number, const Branch& body) {
  open_region();
  const int outer_root = std::exchange(root_depth_, insertion_depth_);
  const RegionId region = close_region(body());
  root_depth_ = outer_root;
  const AtDepth at_top(*this, 0);
  emit(Opcode::routine, {}, {}, {.immediate = number, .regions = {region}});
}

RegionId Builder::open_region() {
  if (open_.size() > max_nesting) {
    throw Error(ErrorKind::syntax,
                fmt::format("control flow nests more than {} deep, counting each early exit; use a run-time loop in "
                            "place of an unrolled one",
                            max_nesting),
                function_.locations->chain(location));
  }
  const RegionId region{static_cast<std::uint32_t>(function_.regions.size())};
  function_.regions.emplace_back();
  open_.push_back(region);
  region_depths_.push_back(++insertion_depth_);
  return region;
}

Value Builder::add_argument(Type type) {
  const Value argument = add_value(type, {}, open_.back());
  function_.regions[open_.back().index].arguments.push_back(argument);
  return argument;
}

Values Builder::add_arguments(const Values& like) {
  Values arguments;
  for (const Value value : like) arguments.push_back(add_argument(type(value)));
  return arguments;
}

Value Builder::add_index(Value begin, Value end) {
  const Value index = add_argument(type(begin));
  const std::int64_t low = range(begin).low;
  function_.values[index.index].range = {low, range(end).high > low ? range(end).high - 1 : low};
  return index;
}

RegionId Builder::close_region(Values yields) {
  const RegionId region = open_.back();
  function_.regions[region.index].yields = std::move(yields);
  open_.pop_back();
  --insertion_depth_;
  return region;
}

int Builder::depth(Value value) const {
  const RegionId region = function_[value].region;
  return region ? region_depths_[region.index] : 0;
}

bool Builder::is_open(RegionId region) const {
  const int depth = region_depths_[region.index];
  return depth >= root_depth_ && depth <= insertion_depth_ && open_[depth] == region;
}

std::vector<Type> Builder::types(const Values& values) const { return types_of(function_, values); }

}  // namespace raddle::ir
