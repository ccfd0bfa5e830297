// The ways of running a formula. Each traces the body of a kernel.
#pragma once

#include "algorithms/product/product.h"
#include "raddle/driver/program.h"
#include "tensor/evaluator.h"
#include "tensor/machine.h"

namespace raddle::tensor {

/// Its parameters are the formula's inputs, outputs and arguments, and then any `workspaces` that this adds.
Program trace(const Device& device, const Formula& formula, std::vector<Formula::Array>& workspaces);

void trace_elements(const Evaluator& start, const Machine& machine);
void trace_rows(const Evaluator& start, const Machine& machine);
void trace_product(const Evaluator& start, const Device& device, const algorithms::Product::Allocate& allocate);

/// A loop over the axes, last fastest, which is parallel at the top of a kernel. The body gets them bound.
void for_each_point(const Evaluator& outer, const std::vector<int>& axes, const std::function<void(Evaluator&)>& body);

}  // namespace raddle::tensor
