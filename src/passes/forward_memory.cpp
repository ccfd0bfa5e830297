// What is known of memory is a table from address to value. A store must forget everything it may overwrite, and
// searching for those entries would be quadratic. So entries carry the time they were made, each alias class carries
// the time it was last written, and stale entries are recognised when they are looked up. The one refinement is that
// scalar stores from the same base at other displacements are known to miss.
#include "ir/flat_map.h"
#include "ir/rewriter.h"
#include "passes/effects.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

struct Base {
  MemoryId memory;
  Value offset;
  Value mask;  ///< None for a scalar access.
  bool operator==(const Base&) const = default;
};

struct Address {
  Base base;
  std::int64_t displacement = 0;
  bool operator==(const Address&) const = default;
};

struct AddressHash {
  std::size_t operator()(const Address& address) const noexcept {
    constexpr std::size_t prime = 1000003;
    return (((address.base.memory.index * prime) + address.base.offset.index) * prime) + address.displacement;
  }
};

class Forwarder : public Rewriter {
 public:
  explicit Forwarder(const Function& function)
      : Rewriter(function), effects_(function), histories_(effects_.class_count()) {}

 private:
  using Time = std::uint32_t;

  struct Known {
    Value value;
    RegionId region;
    Time time = 0;
  };

  struct History {
    Base base;  ///< Of the latest run of scalar stores; none after any other write.
    Time written = 0;
    Time written_elsewhere = 0;  ///< The last write before that run.
  };

  void rewrite(const Op& op) override {
    const bool repeats = op.is_loop() || op.code == Opcode::parallel;
    if (repeats) {
      for (const AliasClass which : effects_.written(op.regions[0])) record_write(which, {});
    }
    if (effects_.synchronises(op) && op.code != Opcode::if_) synchronised_ = ++now_;
    if (!touches_memory(op) || op.code == Opcode::tile_load) return copy(op);

    const bool has_lanes = op.code == Opcode::load_lanes || op.code == Opcode::store_lanes;
    const Value mask = has_lanes ? map(source.operand(op, op.operand_count - 2)) : Value{};
    const Address address{{op.memory, map(source.subscript(op)[0]), mask}, op.immediate};
    if (!writes_memory(op)) {
      if (const Value value = find(address)) return bind(op.result(), value);
      copy(op);
      return remember(address, map(op.result()));
    }
    copy(op);
    record_write(effects_.class_of(op.memory), op.code == Opcode::store ? address.base : Base{});
    // Lanes that are off would load 0, and lanes that collide would load each other's values.
    const bool is_plain_vector =
        has_lanes && out.function().constant(mask) == 1 && !out.type(address.base.offset).is_vector();
    if (op.code == Opcode::store || is_plain_vector) remember(address, map(source.operand(op, 0)));
  }

  void record_write(AliasClass which, const Base& base) {
    History& history = histories_[which];
    if (!base.memory) {
      history.written_elsewhere = now_ + 1;
    } else if (base != history.base) {
      history.written_elsewhere = history.written;
    }
    history.base = base;
    history.written = ++now_;
  }

  void remember(const Address& address, Value value) { known_[address] = {value, out.region_at(out.depth()), ++now_}; }

  [[nodiscard]] Value find(const Address& address) const {
    const Known* found = known_.find(address);
    if (found == nullptr || !out.is_open(found->region)) return {};
    const AliasClass which = effects_.class_of(address.base.memory);
    const History& history = histories_[which];
    const Time overwritten = address.base == history.base ? history.written_elsewhere : history.written;
    const Time time = found->time;
    return time > overwritten && (time > synchronised_ || !effects_.is_volatile(which)) ? found->value : Value{};
  }

  Effects effects_;
  std::vector<History> histories_;
  FlatMap<Address, Known, AddressHash> known_;
  Time now_ = 0;
  Time synchronised_ = 0;
};

}  // namespace

Function forward_memory(const Function& function) { return Forwarder(function).run(); }

}  // namespace raddle::passes
