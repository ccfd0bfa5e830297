// Moving a view's cells to and from the host, whatever their layout.
#pragma once

#include <mutex>

#include "driver/device_state.h"
#include "driver/view_state.h"

namespace raddle::driver {

// The host's side is packed in row-major order.
void download(const View::State& view, void* host);
void upload(const View::State& view, const void* host);
void fill(const View::State& view, const void* cell);

/// Between views of one device, with the same element and extents.
void assign(const View::State& to, const View::State& from);

/// Between any views with the same element and extents, as `copy_to` and then `copy_from`.
void copy_through_host(const View& to, const View& from);

/// Fills a host view from an image of its range of addresses, leaving the gaps between its scalars alone.
void copy_from_image(const View::State& view, const std::byte* image);

/// Device memory for the length of one transfer. Allocating on a GPU is slow, so it is kept for the next.
class Scratch {
 public:
  Scratch(Device::State& device, std::size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] runtime::Address address() const { return device_.scratch->address(); }

 private:
  Device::State& device_;
  std::scoped_lock<runtime::LongMutex> lock_;
};

}  // namespace raddle::driver
