// A value across the lanes of a gang.
//
// Besides the vector itself we track, where we can, that lane l holds `first + l * stride`: that is what turns an
// access into a plain vector load. Clamping, wrapping and dividing an index break the pattern, but only in the few
// gangs that straddle an edge. So the pattern may come with a guard, a scalar condition under which it holds, and
// memory accesses test the guard to choose between a vector access and a gather. This splits off the interior of a
// stencil without a second copy of the loop. Whatever goes unused here is removed as dead code.
#pragma once

#include "ir/builder.h"

namespace raddle::passes {

struct Lanes {
  ir::Value all;    ///< A scalar if every lane is known to agree.
  ir::Value first;  ///< None if there is no pattern.
  std::int64_t stride = 0;
  ir::Value guard;
};

/// The mask of the first `count` lanes, where `count` is a positive i64.
ir::Value first_lanes(ir::Builder& out, ir::Value count, int width);

/// Builds lanewise ops on a gang.
class Gang {
 public:
  Gang(ir::Builder& out, int width) : out_(out), width_(width) {}

  [[nodiscard]] int width() const { return width_; }
  /// A scalar or a vector, with nothing more known.
  Lanes plain(ir::Value value);
  Lanes strided(ir::Value first, std::int64_t stride);
  /// Any lanewise op.
  Lanes apply(Opcode code, Scalar result, std::span<const Lanes> operands);

  [[nodiscard]] bool is_uniform(const Lanes& lanes) const { return !out_.type(lanes.all).is_vector(); }
  [[nodiscard]] bool is_true(ir::Value condition) const { return out_.function().constant(condition) == 1; }
  /// The value as a vector.
  ir::Value spread(ir::Value value) { return out_.type(value).is_vector() ? value : out_.splat(value, width_); }
  ir::Value all_on() { return out_.boolean(true, width_); }
  ir::Value any(ir::Value mask) { return out_.reduce(Opcode::bit_or, mask); }

  // For what no SIMD instruction does: put vectors where their lanes can be indexed, and visit the lanes that are on.
  ir::MemoryId spill(ir::Value value);
  void for_each_lane(ir::Value mask, bool unrolled, const std::function<void(ir::Value lane)>& body);
  /// A scalar in a gang of one, and otherwise a vector.
  ir::Value load_all(ir::MemoryId memory);
  void store_all(ir::MemoryId memory, ir::Value value);

 private:
  ir::Value emit(Opcode code, Scalar result, ir::Values operands);
  /// Fills in the stride and narrows the guard of `result`, or returns false.
  bool find_pattern(Opcode code, std::span<const Lanes> operands, Lanes& result);
  /// The last lane. Narrows the guard to where the lanes do not wrap on the way there.
  ir::Value last(const Lanes& lanes, ir::Value& guard);
  /// For an op that is monotonic in the lane: narrows the guard to where the first and last lanes agree.
  void require_equal_ends(Opcode code, const Lanes& a, const Lanes& b, Lanes& result);
  void require(ir::Value& guard, ir::Value condition) { guard = out_.apply(Opcode::bit_and, {guard, condition}); }

  ir::Builder& out_;
  int width_;
};

}  // namespace raddle::passes
