#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace raddle::ir {

/// A hash table that only grows, for the tables with an entry for each op. In a long kernel they outgrow the cache, and
/// then a lookup here misses once where `std::unordered_map` misses at every node.
template <class Key, class Mapped, class Hash>
class FlatMap {
 public:
  /// Null if there is none. Valid until the next key is added.
  [[nodiscard]] const Mapped* find(const Key& key) const {
    const Slot& slot = slots_[position(key, hash_of(key))];
    return slot.count == 0 ? nullptr : &entries_[slot.count - 1].second;
  }

  Mapped& operator[](const Key& key) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(key);
    Slot& slot = slots_[position(key, hash)];
    if (slot.count == 0) {
      entries_.emplace_back(key, Mapped{});
      slot = {hash, static_cast<std::uint32_t>(entries_.size())};
    }
    return entries_[slot.count - 1].second;
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t count = 0;  ///< Of the entries up to its own; 0 if the slot is free.
  };

  static std::uint32_t hash_of(const Key& key) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t hash = Hash{}(key);
    return static_cast<std::uint32_t>(((hash ^ (hash >> 32)) * golden_ratio) >> 32);
  }

  /// Of the key's slot, or of the free one that it would take.
  [[nodiscard]] std::size_t position(const Key& key, std::uint32_t hash) const {
    for (std::size_t probe = hash;; ++probe) {
      const std::size_t place = probe & (slots_.size() - 1);
      const Slot& slot = slots_[place];
      if (slot.count == 0 || (slot.hash == hash && entries_[slot.count - 1].first == key)) return place;
    }
  }

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.count != 0) slots_[position(entries_[slot.count - 1].first, slot.hash)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);  ///< A power of two of them, at most half in use.
  std::vector<std::pair<Key, Mapped>> entries_;
};

}  // namespace raddle::ir
