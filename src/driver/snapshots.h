// Memory for what a tape keeps, and copies of cells that are about to be overwritten.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "driver/tree_snapshot.h"
#include "driver/view_state.h"

namespace raddle::driver {

/// Cuts views from a few large buffers, as a GPU is slow to allocate. A buffer is used again once its views are gone.
class Arena {
 public:
  /// A limit of 0 leaves only the device's.
  explicit Arena(Device device, std::int64_t limit = 0) : device_(std::move(device)), limit_(limit) {}

  /// Its contents are undefined. The layout's strides need not be packed. Under forward mode it has a dual, unless it
  /// is for constants, which would then seem to vary.
  View allocate(const ValueType& element, Layout layout, bool is_constant = false);
  /// A packed copy, or one that is laid out like the view.
  View copy(const View& view, bool keeps_layout = false);
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  struct Chunk {
    std::shared_ptr<const View> whole;  ///< Shared with each view that is cut from it.
    std::int64_t size = 0;
    std::int64_t used = 0;
  };
  Chunk& chunk_for(std::int64_t bytes);

  Device device_;
  std::int64_t limit_;
  std::int64_t bytes_ = 0;
  std::vector<Chunk> chunks_;
};

/// `to.assign(from)`, where either may be borrowed.
void copy_cells(const View& to, const View& from);

/// Puts cells back as they were when they were first saved.
class Journal {
 public:
  /// Of a sparse field or level, it saves the whole tree.
  void save(const View& cells, Arena& arena);
  /// Saves in another the cells that this one holds, as they are now.
  void save_again(Journal& other, Arena& arena) const;
  void restore() const;

 private:
  struct Snapshot {
    View cells;
    std::variant<View, TreeSnapshot> copy;
  };

  std::vector<Snapshot> snapshots_;
  std::multimap<runtime::Address, std::size_t> by_address_;
};

}  // namespace raddle::driver
