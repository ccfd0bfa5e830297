// Appends ops to a function, folding and numbering values as it goes. It trusts its caller's types: `lang` checks the
// user's, and the verifier checks ours.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/function.h"
#include "ir/numbering.h"

namespace raddle::ir {

/// Gives what stands, in a function that is being built, for a value of the one that it replaces.
using ValueMap = std::function<Value(Value)>;

class Builder {
 public:
  /// Appends to the body of a function that has no code yet.
  explicit Builder(Function& function);
  /// Makes room for about as much code as the other has. In a long kernel, growing costs more than filling.
  void reserve_like(const Function& other);

  [[nodiscard]] Function& function() const { return function_; }
  [[nodiscard]] Type type(Value value) const { return function_.type(value); }
  [[nodiscard]] Interval range(Value value) const { return function_[value].range; }

  /// Given to each new op.
  LocationId location;
  /// When off, ops are recorded as asked: nothing is folded, and only leaves are shared.
  bool simplifies = true;

  Value constant(Type type, Bits bits);
  Value integer(Type type, std::int64_t value) { return constant(type, bits_from_integer(type.scalar, value)); }
  Value real(Type type, double value) { return constant(type, bits_from_double(type.scalar, value)); }
  Value boolean(bool value, int lanes = 1) { return constant({Scalar::u1, lanes}, value ? 1 : 0); }
  Value param(Scalar type, std::uint32_t slot);

  /// Any op without effects.
  Value pure(Opcode code, Type result, std::span<const Value> operands = {}, const Attributes& attributes = {});
  /// An elementwise op or `select`, whose operands imply its type. Scalars beside vectors are splatted.
  Value apply(Opcode code, std::span<const Value> operands);
  Value apply(Opcode code, std::initializer_list<Value> operands) {
    return apply(code, std::span(operands.begin(), operands.size()));
  }
  /// A binary op on a value and an integer constant of its type.
  Value apply(Opcode code, Value a, std::int64_t b) { return apply(code, {a, integer(type(a), b)}); }
  Value select(Value condition, Value a, Value b) { return apply(Opcode::select, {condition, a, b}); }
  Value convert(Value value, Scalar to) { return pure(Opcode::convert, type(value).with(to), {&value, 1}); }
  Value bit_cast(Value value, Scalar to) { return pure(Opcode::bit_cast, type(value).with(to), {&value, 1}); }
  Value splat(Value value, int lanes) { return pure(Opcode::splat, {type(value).scalar, lanes}, {&value, 1}); }
  Value shuffle(Value a, Value b, std::vector<int> pattern);
  Value extract(Value vector, int lane);
  Value reduce(Opcode combiner, Value vector);

  /// Any op, recorded as it is. The returned op is valid until the next is added.
  const Op& emit(Opcode code, std::span<const Type> results, std::span<const Value> operands,
                 const Attributes& attributes = {});

  MemoryId add_memory(Memory memory);
  /// A memory of `size` consecutive scalars.
  MemoryId add_memory(Space space, Scalar scalar, std::int64_t size);

  Value load(MemoryId memory, std::span<const Value> subscript, std::int64_t displacement = 0);
  void store(MemoryId memory, std::span<const Value> subscript, Value value, std::int64_t displacement = 0);
  Value atomic(Opcode combiner, MemoryId memory, std::span<const Value> subscript, Value value,
               std::int64_t displacement = 0);
  /// What an atomic with these operands would store.
  Value combine(Opcode combiner, Value old, std::span<const Value> operands);
  Value load_lanes(MemoryId memory, Value mask, Value offset, std::int64_t displacement = 0);
  void store_lanes(MemoryId memory, Value mask, Value offset, Value value, std::int64_t displacement = 0);

  // Control flow, for code that has the bodies at hand.
  using Branch = std::function<Values()>;
  using ForBody = std::function<Values(Value index, const Values& carried)>;
  using WhileBody = std::function<Values(const Values& carried)>;
  using ParallelBody = std::function<void(const Values& indices)>;
  /// With a constant condition, only the branch taken is built, in place.
  Values if_(Value condition, const Branch& then, const Branch& otherwise);
  void if_(Value condition, const std::function<void()>& then);
  Values for_(Value begin, Value end, const Values& initial, const ForBody& body);
  void for_(Value begin, Value end, const std::function<void(Value index)>& body);
  Values while_(const Values& initial, const WhileBody& body);
  void exit(Value condition, const Values& results);
  void parallel(const Values& bounds, LoopHints hints, const ParallelBody& body);
  /// Builds a routine, from anywhere, and puts it at the top level. The body starts by adding its arguments.
  void routine(std::int64_t number, const Branch& body);

  // Control flow, a step at a time: open a region, fill it, close it, then `emit` the op that holds it.
  RegionId open_region();
  /// Adds an argument to the innermost open region.
  Value add_argument(Type type);
  /// The same, for a loop's index.
  Value add_index(Value begin, Value end);
  RegionId close_region(Values yields = {});

  /// How many regions are open around the insertion point; 0 in the function's body.
  [[nodiscard]] int depth() const { return insertion_depth_; }
  /// The depth of the innermost routine's region, or 0. Nothing above it is visible.
  [[nodiscard]] int root_depth() const { return root_depth_; }
  /// The depth of the region that defines a visible value; 0 for a leaf.
  [[nodiscard]] int depth(Value value) const;
  [[nodiscard]] RegionId region_at(int depth) const { return open_[depth]; }
  /// Whether the insertion point is inside the region.
  [[nodiscard]] bool is_open(RegionId region) const;
  [[nodiscard]] bool is_visible(Value value) const {
    return !function_[value].region || is_open(function_[value].region);
  }

  /// While it lives, ops go to the open region at `depth`, ahead of the op that will hold the deeper ones. No region
  /// may be opened meanwhile.
  class AtDepth {
   public:
    AtDepth(Builder& builder, int depth) : builder_(builder), saved_(builder.insertion_depth_) {
      builder.insertion_depth_ = depth;
    }
    ~AtDepth() { builder_.insertion_depth_ = saved_; }
    AtDepth(const AtDepth&) = delete;
    AtDepth& operator=(const AtDepth&) = delete;

   private:
    Builder& builder_;
    int saved_;
  };

 private:
  Value add_value(Type type, OpId op, RegionId region);
  Values add_arguments(const Values& like);
  [[nodiscard]] Interval result_range(Opcode code, Type result, std::span<const Value> operands,
                                      const Attributes& attributes) const;
  [[nodiscard]] std::vector<Type> types(const Values& values) const;

  Function& function_;
  std::vector<RegionId> open_;
  std::vector<int> region_depths_;
  int insertion_depth_ = 0;
  int root_depth_ = 0;
  Numbering numbered_;
  std::unordered_map<std::string, std::int64_t> pattern_numbers_;
};

}  // namespace raddle::ir
