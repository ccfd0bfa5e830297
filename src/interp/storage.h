// The memories of one run.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "ir/function.h"

namespace raddle::interp {

/// What fills memory that nothing has written, and lanes that may hold anything, so that relying on them shows.
inline constexpr Bits garbage = 0x6b6b6b6b6b6b6b6b;

class Storage {
 public:
  /// Frame memories are found through their slots if `frame_is_placed`, and otherwise allocated here like locals.
  Storage(const ir::Function& function, std::span<const Bits> slots, bool frame_is_placed);

  /// The scalar that a memory op reaches with this subscript. Throws at the op's location if it is out of range.
  [[nodiscard]] std::byte* address(const ir::Op& op, std::span<const std::int64_t> subscript) const;

  /// A copy shares every memory with the original, until this gives it locals of its own.
  void own_locals();
  /// Fills the shared memories with garbage.
  void spoil_shared();

  using Locals = std::vector<std::byte>;
  [[nodiscard]] Locals save_locals() const;
  void restore(const Locals& locals);

 private:
  struct Binding {
    std::byte* base = nullptr;
    Layout layout;           ///< With the launch's extents and strides filled in.
    bool unbounded = false;  ///< A lowered dynamic layout no longer says where it ends.
    std::shared_ptr<std::vector<std::byte>> owned;
  };

  void allocate(std::size_t index);
  /// The bytes of each memory in the space that we allocated.
  [[nodiscard]] std::vector<std::span<std::byte>> owned(ir::Space space) const;

  const ir::Function& function_;
  std::vector<Binding> bindings_;
};

}  // namespace raddle::interp
