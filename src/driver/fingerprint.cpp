#include "driver/fingerprint.h"

namespace raddle::driver {
namespace {

class Encoder {
 public:
  template <class... Parts>
  void operator()(const Parts&... parts) {
    (add(parts), ...);
  }

  std::string bytes;

 private:
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void add(Number number) {
    auto rest = static_cast<std::uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
    bytes.push_back(static_cast<char>(rest));
  }

  template <class Item>
  void add(const std::vector<Item>& items) {
    add(items.size());
    for (const Item& item : items) add(item);
  }

  /// Wraps, so that the common "none" takes one byte.
  template <class Tag>
  void add(Handle<Tag> handle) {
    add(handle.index + 1);
  }

  void add(const Layout::Digit& digit) { (*this)(digit.extent, digit.stride); }
  void add(const Layout::Axis& axis) { (*this)(axis.origin, axis.digits); }
  void add(const ir::Region& region) { (*this)(region.arguments, region.ops, region.yields); }
  void add(const ir::ValueInfo& value) { (*this)(value.type.scalar, value.type.lanes); }

  void add(const ir::Op& op) {
    (*this)(op.code, op.immediate, op.memory, op.combiner, op.regions[0], op.regions[1], op.first_operand,
            op.operand_count, op.first_result, op.result_count);
  }

  void add(const ir::Memory& memory) {
    // Binding every member makes a new one an error here, rather than a stale kernel.
    const auto& [space, scalar, layout, slot, byte_offset, alias_group, contiguous, compact, alignment, max_span,
                 per_worker] = memory;
    (*this)(space, scalar, layout.axes, slot, byte_offset, alias_group, contiguous, compact, alignment, max_span,
            per_worker);
  }
};

}  // namespace

std::string fingerprint(const ir::Function& function) {
  Encoder encode;
  encode(function.fast_math, function.slot_count, function.memories, function.ops, function.values,
         function.operand_pool, function.regions, function.patterns);
  return std::move(encode.bytes);
}

}  // namespace raddle::driver
