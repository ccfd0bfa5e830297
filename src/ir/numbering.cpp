#include "ir/numbering.h"

namespace raddle::ir {
namespace {

/// Null for a leaf.
Value newest_operand(const Numbering::Key& key) {
  Value newest = key.operands[0];
  for (const Value operand : key.operands) {
    if (operand && operand.index > newest.index) newest = operand;
  }
  return newest;
}

}  // namespace

std::size_t Numbering::Hash::operator()(const Key& key) const noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  std::uint64_t hash = (std::uint64_t{key.type.lanes} << 16) | (static_cast<std::uint64_t>(key.type.scalar) << 8) |
                       static_cast<std::uint64_t>(key.code);
  for (const Value operand : key.operands) hash = (hash * golden_ratio) + operand.index;
  return (hash * golden_ratio) + static_cast<std::uint64_t>(key.immediate);
}

Value Numbering::find(const Key& key) const {
  if (const Value newest = newest_operand(key)) {
    if (newest.index >= first_users_.size()) return {};
    const Entry& first = first_users_[newest.index];
    if (!first.value || first.key == key) return first.value;
  }
  const Value* found = others_.find(key);
  return found != nullptr ? *found : Value{};
}

void Numbering::set(const Key& key, Value value) {
  if (const Value newest = newest_operand(key)) {
    if (newest.index >= first_users_.size()) first_users_.resize(newest.index + 1);
    if (Entry& first = first_users_[newest.index]; !first.value || first.key == key) {
      first = {key, value};
      return;
    }
  }
  others_[key] = value;
}

}  // namespace raddle::ir
