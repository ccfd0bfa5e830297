#include <unordered_map>

#include "ir/rewriter.h"
#include "passes/legalise.h"
#include "passes/packing.h"

namespace raddle::passes {
namespace {

using namespace ir;

class VectorSplitter : public Rewriter {
 public:
  VectorSplitter(const Function& function, const Capabilities& device)
      : Rewriter(function), held_as_words_(memories_held_as_words(function, device)) {}

 private:
  void rewrite(const Op& op) override {
    if (is_lanewise(op.code) && source.type(op.result()).is_vector()) return split(op);
    switch (op.code) {
      case Opcode::iota:
        return define_lanes(op, [&](int lane) { return out.integer(source.type(op.result()).scalar, lane); });
      case Opcode::extract:
        return bind(op.result(), lane_of(source.operand(op, 0), static_cast<int>(op.immediate)));
      case Opcode::reduce:
        return fold_lanes(op, op.combiner, [](Value scalar, int /*lane*/) { return scalar; });
      case Opcode::mask_bits:
        return fold_lanes(op, Opcode::bit_or, [&](Value bit, int lane) {
          return out.apply(Opcode::shl, out.convert(bit, Scalar::u64), lane);
        });
      case Opcode::load_lanes:
        return load(op);
      case Opcode::store_lanes:
        return store(op);
      default:
        return copy(op);
    }
  }

  Value lane_of(Value old, int lane) {
    const auto found = packed_.find(map(old).index);
    return found != packed_.end() ? found->second[lane] : out.extract(map(old), lane);
  }

  void define_lanes(const Op& op, const std::function<Value(int lane)>& compute) {
    Values scalars(source.type(op.result()).lanes);
    for (int lane = 0; lane < std::ssize(scalars); ++lane) scalars[lane] = compute(lane);
    const Value vector = pack(out, scalars);
    packed_[vector.index] = std::move(scalars);
    bind(op.result(), vector);
  }

  void split(const Op& op) {
    define_lanes(op, [&](int lane) {
      Values operands;
      for (const Value operand : source.operands(op)) operands.push_back(lane_of(operand, lane));
      return out.pure(op.code, source.type(op.result()).scalar, operands);
    });
  }

  void fold_lanes(const Op& op, Opcode combiner, const std::function<Value(Value scalar, int lane)>& term) {
    const Value vector = source.operand(op, 0);
    Value total = term(lane_of(vector, 0), 0);
    const int lanes = source.type(vector).lanes;
    for (int lane = 1; lane < lanes; ++lane) {
      total = out.apply(combiner, {total, term(lane_of(vector, lane), lane)});
    }
    bind(op.result(), total);
  }

  /// The one condition under which the access can be made whole, if there is one.
  Value condition_for_all(const Op& op) {
    const Value mask = source.data(op).back();
    const bool is_uniform = source.constant(mask) || source.match(mask, Opcode::splat) != nullptr;
    const bool is_whole =
        is_uniform && !source.type(source.subscript(op)[0]).is_vector() && !held_as_words_[op.memory.index];
    return is_whole ? lane_of(mask, 0) : Value{};
  }

  /// The offset and the displacement of one lane.
  std::pair<Value, std::int64_t> place_of(const Op& op, int lane) {
    const Value offset = source.subscript(op)[0];
    if (source.type(offset).is_vector()) return {lane_of(offset, lane), op.immediate};
    return {map(offset), op.immediate + lane};
  }

  Value or_zero(Value condition, Type type, const std::function<Value()>& load) {
    return out.if_(condition, [&] { return Values{load()}; }, [&] { return Values{out.constant(type, 0)}; })[0];
  }

  void load(const Op& op) {
    const Type type = source.type(op.result());
    if (const Value condition = condition_for_all(op)) {
      return bind(op.result(), or_zero(condition, type, [&] {
                    return out.load_lanes(op.memory, out.boolean(true, type.lanes), place_of(op, 0).first,
                                          op.immediate);
                  }));
    }
    define_lanes(op, [&](int lane) {
      const auto place = place_of(op, lane);
      return or_zero(lane_of(source.operand(op, 0), lane), type.scalar,
                     [&] { return out.load(op.memory, {&place.first, 1}, place.second); });
    });
  }

  void store(const Op& op) {
    const Value vector = source.operand(op, 0);
    const int lanes = source.type(vector).lanes;
    if (const Value condition = condition_for_all(op)) {
      return out.if_(condition, [&] {
        out.store_lanes(op.memory, out.boolean(true, lanes), place_of(op, 0).first, map(vector), op.immediate);
      });
    }
    for (int lane = 0; lane < lanes; ++lane) {
      const auto place = place_of(op, lane);
      out.if_(lane_of(source.operand(op, 1), lane),
              [&] { out.store(op.memory, {&place.first, 1}, lane_of(vector, lane), place.second); });
    }
  }

  const std::vector<bool> held_as_words_;
  /// The scalars that a new vector was made of.
  std::unordered_map<std::uint32_t, Values> packed_;
};

}  // namespace

Function legalise_vectors(const Function& function, const Capabilities& device) {
  return VectorSplitter(function, device).run();
}

}  // namespace raddle::passes
