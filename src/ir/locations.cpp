#include "ir/locations.h"

namespace raddle::ir {

std::uint32_t Locations::intern(std::string_view text) {
  // A kernel spans a handful of files, and the latest is the likeliest.
  for (std::size_t number = texts_.size(); number-- > 0;) {
    if (texts_[number] == text) return number;
  }
  texts_.emplace_back(text);
  return texts_.size() - 1;
}

LocationId Locations::add(const Entry& entry) {
  if (entries_.empty() || entries_.back() != entry) entries_.push_back(entry);
  return {static_cast<std::uint32_t>(entries_.size() - 1)};
}

LocationId Locations::labelled(LocationId id, std::string_view label) {
  Entry entry = id ? entries_[id.index] : Entry{};
  entry.label = intern(label);
  return add(entry);
}

std::vector<SourceLocation> Locations::chain(LocationId id) const {
  std::vector<SourceLocation> locations;
  for (; id; id = entries_[id.index].caller) {
    const Entry& entry = entries_[id.index];
    locations.push_back({texts_[entry.file], entry.line, entry.column});
  }
  return locations;
}

}  // namespace raddle::ir
