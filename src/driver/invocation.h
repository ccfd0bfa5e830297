#pragma once

#include <vector>

#include "driver/region.h"
#include "driver/snapshots.h"
#include "raddle/driver/program.h"

namespace raddle::driver {

/// A launch that can be kept, changed and made again.
struct Invocation {
  Program program;
  /// Those of arrays may be stale or missing. The key for random numbers is here.
  std::vector<Bits> slots;
  /// As the program lists them.
  std::vector<View> arrays;
};

/// Launches it, or hands it to the observer. `results` is the memory that the kernel stores them in, if they are
/// wanted.
void submit(const Invocation& invocation, std::span<Bits> results = {});

struct Use {
  Region region;
  bool writes = false;
};
/// The cells that the launch may read and write.
std::vector<Use> uses_of(const Invocation& invocation);
/// Those of a footprint that is about the launch's arrays.
std::vector<Use> regions_of(const autodiff::Footprint& footprint, const Invocation& invocation);
void save_writes(const Invocation& invocation, Journal& journal, Arena& arena);

/// The same launch without its prints and checks, for when it is made a second time.
Invocation silenced(Invocation invocation);

}  // namespace raddle::driver
