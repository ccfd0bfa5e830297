#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ir/rewriter.h"
#include "passes/affine.h"
#include "passes/effects.h"
#include "passes/formulae.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

Layout flattened(const Layout& layout) {
  bool starts_at_zero = layout.is_static();
  for (const Layout::Axis& axis : layout.axes) {
    for (const Layout::Digit& digit : axis.digits) starts_at_zero &= digit.stride >= 0;
  }
  return {{{.digits = {{starts_at_zero ? layout.span() : dynamic, 1}}}}};
}

class LayoutLowering : public Rewriter {
 public:
  explicit LayoutLowering(const Function& function) : Rewriter(function), addressing_(function.memories.size()) {
    std::set<std::int64_t> positive_slots;
    for (Memory& memory : out.function().memories) {
      if (memory.contiguous && !memory.layout.is_static()) {
        for (std::uint32_t axis = 0; axis < memory.layout.axes.size(); ++axis)
          positive_slots.insert(memory.extent_slot(axis));
      }
      memory.layout = flattened(memory.layout);
    }
    for (const Op& op : function.ops) {
      if (op.code == Opcode::param && positive_slots.contains(op.immediate)) positive_extents_.push_back(&op);
    }
  }

 private:
  /// A digit of a layout whose stride is `factor` times, if there is one, the run-time value `scale`.
  struct Digit {
    std::int64_t extent;
    std::int64_t factor;
    Value scale;
  };

  struct Addressing {
    Scalar type = Scalar::i32;
    std::vector<std::vector<Digit>> axes;  ///< Least significant digit first.
    RegionId root;                         ///< The kernel or routine that the scales belong to.
  };

  const Addressing& addressing(MemoryId id) {
    std::optional<Addressing>& known = addressing_[id.index];
    const RegionId root = out.region_at(out.root_depth());
    if (known && known->root == root) return *known;
    const Memory& memory = source[id];
    const bool is_compact = memory.layout.is_static() ? memory.layout.span() < compact_limit : memory.compact;
    Addressing result{is_compact ? Scalar::i32 : Scalar::i64, {}, root};

    const Builder::AtDepth at_top(out, out.root_depth());
    std::uint32_t number = 0;
    for (const Layout::Axis& axis : memory.layout.axes) number += axis.digits.size();
    Digit packed{1, 1, {}};
    result.axes.resize(memory.layout.axes.size());
    for (std::size_t axis = result.axes.size(); axis-- > 0;) {
      for (const Layout::Digit& digit : std::views::reverse(memory.layout.axes[axis].digits)) {
        --number;
        if (digit.stride != dynamic) {
          append(result.axes[axis], {digit.extent, digit.stride, {}});
        } else if (memory.contiguous) {
          append(result.axes[axis], {digit.extent, packed.factor, packed.scale});
        } else {
          append(result.axes[axis], {digit.extent, 1, out.param(result.type, memory.stride_slot(number))});
        }
        if (digit.extent != dynamic) {
          packed.factor *= digit.extent;
        } else if (number > 0) {
          const Value extent = out.param(result.type, memory.extent_slot(number));
          packed.scale = packed.scale ? out.apply(Opcode::mul, {packed.scale, extent}) : extent;
        }
      }
    }
    return known.emplace(std::move(result));
  }

  /// Adds the next more significant digit, merged with the last where the two count as one.
  static void append(std::vector<Digit>& digits, const Digit& next) {
    if (digits.empty()) return digits.push_back(next);
    Digit& last = digits.back();
    if (last.extent == 1) {
      last = next;
    } else if (next.extent == 1 || (next.scale == last.scale && next.factor == last.factor * last.extent)) {
      last.extent *= next.extent;
    } else {
      digits.push_back(next);
    }
  }

  void add_digit(Affine& offset, Scalar type, Value value, std::int64_t origin, const Digit& digit) {
    // The terms of a sum that may have wrapped cannot be widened one by one.
    const Scalar own = out.type(value).scalar;
    const bool stays_whole = bit_width(own) < bit_width(type) && out.range(value) == Interval::of(own);
    const Affine form = stays_whole ? Affine{.terms = {{value}}} : Affine::of(out.function(), value);
    const auto factor = static_cast<std::uint64_t>(digit.factor);
    for (const auto& [term, coefficient] : form.terms) {
      const Value widened = out.convert(term, type);
      offset.add(digit.scale ? out.apply(Opcode::mul, {widened, digit.scale}) : widened, coefficient * factor);
    }
    const std::uint64_t constant = (form.constant - origin) * factor;
    if (digit.scale) {
      offset.add(digit.scale, constant);
    } else {
      offset.constant += constant;
    }
  }

  /// The driver calls no empty array contiguous. Giving its extents that range removes the guard on a clamped access.
  void bound_extents() {
    for (const Op* param : positive_extents_) {
      bind(param->result(),
           out.apply(Opcode::max, out.param(source.type(param->result()).scalar, param->immediate), 1));
    }
  }

  Values rewrite_region(RegionId region) override {
    if (out.depth() == out.root_depth()) bound_extents();
    return Rewriter::rewrite_region(region);
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::routine) {
      // It has bound them to values of its own.
      copy(op);
      return bound_extents();
    }
    if (!touches_memory(op)) return copy(op);
    const auto& [type, axes, root] = addressing(op.memory);
    const std::span<const Value> subscript = source.subscript(op);
    Affine offset;
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      Value rest = map(subscript[axis]);
      std::int64_t origin = source[op.memory].layout.axes[axis].origin;
      for (const Digit& digit : std::span(axes[axis]).first(axes[axis].size() - 1)) {
        rest = out.apply(Opcode::sub, rest, std::exchange(origin, 0));
        add_digit(offset, type, out.apply(Opcode::floor_mod, rest, digit.extent), 0, digit);
        rest = out.apply(Opcode::floor_div, rest, digit.extent);
      }
      add_digit(offset, type, rest, origin, axes[axis].back());
    }

    std::ranges::sort(offset.terms, [&](const Affine::Term& a, const Affine::Term& b) {
      return std::pair(out.depth(a.value), a.value.index) < std::pair(out.depth(b.value), b.value.index);
    });
    // The base may wrap, but its sum with a small displacement is a real offset, so then it has not.
    const auto constant =
        static_cast<std::int64_t>(bits_from_integer(type, static_cast<std::int64_t>(offset.constant)));
    const bool is_small = constant > -compact_limit / 2 && constant < compact_limit / 2;
    if (is_small) offset.constant = 0;
    const Value base = offset.emit(out, type, std::identity());

    if (op.code == Opcode::address_of)
      return bind(op.result(), address_in(out, source[op.memory], base, is_small ? constant : 0));
    Values operands = map(source.data(op));
    operands.push_back(base);
    const Type result = op.result_count > 0 ? source.type(op.result()) : Type{};
    Attributes attributes = op;
    attributes.immediate = is_small ? constant : 0;
    const Op& access = out.emit(op.code, {&result, op.result_count}, operands, attributes);
    if (op.result_count > 0) bind(op.result(), access.result());
  }

  std::vector<std::optional<Addressing>> addressing_;
  std::vector<const Op*> positive_extents_;
};

}  // namespace

Function lower_layouts(const Function& function) { return LayoutLowering(function).run(); }

}  // namespace raddle::passes
