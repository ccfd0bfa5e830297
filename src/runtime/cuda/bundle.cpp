#include "runtime/cuda/bundle.h"

#include <fmt/core.h>

#include <optional>

namespace raddle::runtime::cuda {
namespace {

/// Assembling cannot be interrupted, so a module must not take long.
constexpr std::size_t most_tasks = 16;
constexpr std::size_t most_bytes = std::size_t{1} << 17;

struct LoneEntry {
  std::string_view header;
  std::string_view after_name;
};

/// Whatever else a module defines is declared ahead of the entry that uses it.
std::optional<LoneEntry> lone_entry_of(const CompiledTask& task) {
  const std::string_view code = task.code;
  const std::string opening = fmt::format(".visible .entry {}(", task.symbol);
  const std::size_t start = code.find(opening);
  if (start == std::string_view::npos || code.find_first_of(";{") < start) return std::nullopt;
  return LoneEntry{code.substr(0, start), code.substr(start + opening.size() - 1)};
}

}  // namespace

Bundle bundle_first(std::span<const CompiledTask> tasks) {
  Bundle bundle{tasks.front().code, {tasks.front().symbol}};
  const std::optional<LoneEntry> first = lone_entry_of(tasks.front());
  if (!first) return bundle;
  for (const CompiledTask& task : tasks.subspan(1)) {
    if (bundle.symbols.size() == most_tasks || bundle.ptx.size() + task.code.size() > most_bytes) break;
    const std::optional<LoneEntry> next = lone_entry_of(task);
    if (!next || next->header != first->header) break;
    bundle.symbols.push_back(fmt::format("{}_{}", task.symbol, bundle.symbols.size()));
    bundle.ptx += fmt::format(".visible .entry {}{}", bundle.symbols.back(), next->after_name);
  }
  return bundle;
}

}  // namespace raddle::runtime::cuda
