// Replaces quantised fields with their words, as a trace ends. The words may be sparse, so this comes first.
#pragma once

#include "passes/quantised_fields.h"

namespace raddle::passes {

/// The new function keeps the memories and slots of the old.
ir::Function lower_quantised(const ir::Function& traced, const QuantisedFields& fields);

}  // namespace raddle::passes
