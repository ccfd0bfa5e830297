// The kernels that realise a graph, for use on any other of the same structure.
#pragma once

#include <string>

#include "raddle/driver/program.h"
#include "tensor/formula.h"

namespace raddle::tensor {

struct Schedule {
  struct Launch {
    int slot;
    std::optional<Program> program;  ///< A call has none.
    std::vector<Formula::Array> inputs;
    std::vector<Formula::Argument> arguments;
    std::vector<int> outputs;
    std::vector<Formula::Array> workspaces;
  };

  std::vector<Launch> launches;
};

/// Graphs with the same key have the same schedule. It leaves out the values of constants and the shifts of views.
std::string key_of(std::span<Node* const> order, const std::vector<bool>& kept);
Schedule make_schedule(const Device& device, std::span<Node* const> order, const std::vector<bool>& kept);
/// Nodes die as their last readers are realised.
void run(const Schedule& schedule, std::span<Node* const> order);

}  // namespace raddle::tensor
