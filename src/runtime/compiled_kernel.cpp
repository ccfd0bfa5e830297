#include "runtime/compiled_kernel.h"

#include "runtime/bytes.h"

namespace raddle::runtime {

auto members(Either<Formula::Step> auto& step) {
  auto& [code, operand] = step;
  return std::tie(code, operand);
}

auto members(Either<LaunchShape> auto& shape) {
  auto& [parallel, max_threads, block_size, iterations, iterations_per_thread, resident, concurrent] = shape;
  return std::tie(parallel, max_threads, block_size, iterations.steps, iterations_per_thread, resident, concurrent);
}

auto members(Either<CompiledTask> auto& task) {
  auto& [shape, code, symbol, parameter_slots, read_slots, written_slots, dynamic_shared_bytes, has_parts, function] =
      task;
  return std::tie(shape, code, symbol, parameter_slots, read_slots, written_slots, dynamic_shared_bytes, has_parts);
}

auto members(Either<CompiledKernel> auto& kernel) {
  auto& [tasks, frame_bytes, frame_slot, stack_bytes, local_bytes, mapping] = kernel;
  return std::tie(tasks, frame_bytes, frame_slot, stack_bytes, local_bytes);
}

std::string CompiledKernel::to_bytes() const {
  Writer write;
  write(*this);
  return std::move(write.bytes);
}

CompiledKernel CompiledKernel::from_bytes(std::string_view bytes) {
  CompiledKernel kernel;
  Reader{bytes}(kernel);
  return kernel;
}

}  // namespace raddle::runtime
