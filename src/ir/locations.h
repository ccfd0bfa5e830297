#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/core/opcode.h"

namespace raddle::ir {

using LocationId = Handle<struct LocationTag>;

/// The source positions of a kernel's ops, shared by every function derived from it.
class Locations {
 public:
  struct Entry {
    std::uint32_t file = 0;
    int line = 0;
    int column = 0;
    LocationId caller;        ///< The inlined call that this position was reached through.
    std::uint32_t label = 0;  ///< The user's name for a loop that starts here, as `intern` numbers it; 0 for none.
    bool operator==(const Entry&) const = default;
  };

  std::uint32_t intern(std::string_view text);
  [[nodiscard]] const std::string& text(std::uint32_t number) const { return texts_[number]; }
  LocationId add(const Entry& entry);
  /// The same position, with that label.
  LocationId labelled(LocationId id, std::string_view label);
  const Entry& operator[](LocationId id) const { return entries_[id.index]; }
  /// The position, then its callers; empty for no location.
  [[nodiscard]] std::vector<SourceLocation> chain(LocationId id) const;

 private:
  std::vector<std::string> texts_{1};
  std::vector<Entry> entries_;
};

}  // namespace raddle::ir
