// The steps of `legalise` that the device's capability table decides.
#pragma once

#include <string_view>
#include <vector>

#include "ir/function.h"
#include "raddle/core/capabilities.h"

namespace raddle::passes {

/// LLVM makes up for whatever its own targets lack, so they claim all of these. SPIR-V has none of them.
inline bool needs_polyfills(const Capabilities& device) {
  return !device.has(Feature::any_atomic_combiner) && !device.has(Feature::narrow_atomics) &&
         !device.has(Feature::wide_vectors);
}

/// Throws, at the op's line, that the kernel `does` something that needs the feature.
[[noreturn]] void refuse(const ir::Function& function, const ir::Op& op, std::string_view does, Feature feature);
/// Throws for recursion, external code and f64, if the device lacks them.
void check_features(const ir::Function& function, const Capabilities& device);

/// Leaves vectors only to be carried, taken apart, put together, and moved whole to and from consecutive scalars.
ir::Function legalise_vectors(const ir::Function& function, const Capabilities& device);

/// Leaves only relaxed atomics that the device has, with fences round those that order other accesses. The rest become
/// loops of compare-and-swap on a word, as do stores that are too narrow for the device.
ir::Function legalise_memory(const ir::Function& function, const Capabilities& device);
/// For each memory, whether that turns every access into one of the whole word.
std::vector<bool> memories_held_as_words(const ir::Function& function, const Capabilities& device);
/// Whether it would put a branch or a loop in place of this op, or of the atomic that an `accumulate` becomes.
bool legalises_to_control_flow(const ir::Function& function, const ir::Op& op, const Capabilities& device);

/// Inlines the routines of `lib/polyfills.h`.
ir::Function legalise_arithmetic(const ir::Function& function, const Capabilities& device);

}  // namespace raddle::passes
