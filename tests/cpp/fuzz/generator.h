// Random kernels whose results are exact, so that every back end must match the interpreter bit for bit; or, for
// testing derivatives, the same but for rounding.
//
// Two things make them so. Subscripts are in range by construction. And before each parallel loop, everything that it
// shares is given one role, under which the order of the iterations cannot show.
#pragma once

#include <optional>
#include <vector>

#include "fuzz/arena.h"
#include "raddle/lang/control.h"

namespace raddle::fuzz {

using lang::Expr;
using lang::Place;

enum class Role : std::uint8_t {
  free,     ///< Nothing else is running, or it belongs to the iteration.
  read,     ///< Read anywhere.
  owned,    ///< Each iteration has cells of its own, to do anything with.
  reduced,  ///< Combined into anywhere, by one op, and never read.
  flagged,  ///< Set anywhere, always to one value, and never read.
  ticketed  ///< Counted up anywhere. Whoever draws each ticket, their squares have the same sum.
};

/// An integer whose values are known to lie in [low, high].
struct Term {
  Expr value;
  int low = 0;
  int high = 0;
};

/// An iteration's cells along one axis: `first`, and the `width - 1` after it.
struct Share {
  Expr first;
  int width = 1;
};

/// A storage or a local, and what the code being generated may do with it.
struct Target {
  Storage storage;
  std::optional<Place> local;
  Role role = Role::free;
  Opcode combiner = Opcode::add;
  std::vector<Share> shares;

  [[nodiscard]] Scalar scalar() const { return local ? local->type().scalar : storage.names[0].element_type().scalar; }
  [[nodiscard]] bool is_readable() const { return role <= Role::owned; }
};

class Generator {
 public:
  Generator(Arena& arena, Dice& dice) : arena_(arena), dice_(dice) {}

  /// Traces a whole kernel.
  void kernel();

 private:
  /// What is visible, and where control may go. Inner blocks work on a copy.
  struct Scope {
    std::vector<Expr> values;
    std::vector<Term> terms;
    std::vector<Target> targets;
    std::vector<int> blocks;
    std::optional<Place> tickets;
    bool can_break = false;
    bool can_continue = false;
    int depth = 0;
    /// How many times the code may run.
    std::int64_t turns = 1;
  };

  /// What a parallel loop runs over, and the extents of an array with cells for each iteration.
  struct Domain {
    std::vector<lang::Range> ranges;
    std::vector<Term> indices;
    std::vector<std::int64_t> room;
    std::int64_t turns = 1;
    lang::LoopConfig config;
  };

  // expressions.cpp
  Expr constant(Scalar type);
  Expr leaf(Scalar type);
  Expr scalar(Scalar type, int depth);
  Expr value(const ValueType& type, int depth);
  Expr condition(int depth);
  Expr integer_op(Scalar type, int depth);
  Expr real_op(Scalar type, int depth);
  Expr smooth_op(int depth);
  Expr matrix_op(Scalar type, int depth);
  Expr guarded_load();
  /// A number from 0 to 7.
  Expr small(int depth);

  // subscripts.cpp
  Expr known(int value);
  Term term();
  Expr index(const Expr& origin, const Expr& extent, int first, int count, int depth);
  std::vector<Expr> component_indices(const Shape& shape, int depth);
  Place place_in(const Target& target, int depth);
  /// True one time in `count`, and far more rarely in a pipeline, where it would keep loops apart.
  bool strays(int count) { return dice_.one_in(is_pipeline_ ? 10 * count : count); }
  /// Gives each iteration its own cells, if there are enough.
  bool share_out(Target& target, const std::vector<Term>& indices);
  /// Keeps each iteration to a few cells at its own position, which overlap its neighbours', if there are enough.
  static void make_stencil(Target& target, const std::vector<Term>& indices);

  // statements.cpp
  template <class Body>
  void in_scope(const Body& body);
  void allocate(const std::vector<std::int64_t>& extents);
  void declare();
  void write(const Target& target);
  Expr digest();
  void write_all_owned();
  void statements(int count);
  void statement();
  void branch();
  void jump();
  void counted_loop();
  void reduction_loop();
  void conditional_loop();
  void assign_role(Target& target, const std::vector<Term>& indices, bool prefers_owning);
  Domain domain();
  void parallel_loop(const Domain& domain);

  Arena& arena_;
  Dice& dice_;
  Scope scope_;
  int statements_left_ = 0;
  int expression_depth_ = 0;
  /// The kernel's loops share a domain and mostly keep to the iteration's own cells, so that they may be fused.
  bool is_pipeline_ = false;
};

inline Expr i32(std::int64_t value) { return lang::integer(Scalar::i32, value); }
inline Expr op(Opcode code, const Expr& a, const Expr& b) { return lang::apply(code, {a, b}); }
inline Expr op(Opcode code, const Expr& a, std::int64_t b) { return op(code, a, lang::integer(a.scalar(), b)); }
/// Between -1/2 and 1/2.
inline Expr squashed(const Expr& a) { return op(Opcode::div, a, op(Opcode::add, op(Opcode::mul, a, a), 1)); }

}  // namespace raddle::fuzz
