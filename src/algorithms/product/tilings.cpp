#include <algorithm>
#include <bit>

#include "algorithms/library_kernel.h"
#include "algorithms/product/parts.h"
#include "algorithms/product/pipeline.h"
#include "driver/device_state.h"

namespace raddle::algorithms {
namespace {

using Unit = Tiling::Unit;

std::int64_t block_count(const ProductSize& size, const Tiling& tiling) {
  return size.batches * tiles_in(size.rows, tiling.block.rows) * tiles_in(size.columns, tiling.block.columns);
}

/// Splits the depth until there are that many blocks, unless the parts would be too shallow to repay summing them.
void split_for(std::int64_t blocks, const ProductSize& size, Tiling& tiling) {
  constexpr std::int64_t least_depth = 128;
  const std::int64_t steps = tiles_in(size.depth, tiling.depth);
  const std::int64_t most = std::min({blocks / block_count(size, tiling), size.depth / least_depth, steps});
  if (most < 2) return;
  // Equal parts need no padding, so their copies stay asynchronous.
  for (std::int64_t splits = most; 2 * splits > most; --splits) {
    if (size.depth % (splits * tiling.depth) != 0) continue;
    tiling.splits = static_cast<int>(splits);
    return;
  }
  tiling.splits = static_cast<int>(tiles_in(steps, tiles_in(steps, most)));
}

/// The least size that cuts the extent into as few pieces as `most` does.
int even_share(std::int64_t extent, std::int64_t most) {
  return static_cast<int>(tiles_in(extent, tiles_in(extent, most)));
}

Tiling in_gangs(const passes::Target& cpu, const ProductSize& size, int vectors, int depth) {
  const int native = std::max(1, cpu.vector_bytes / byte_size(size.sum()));
  vectors =
      static_cast<int>(std::min<std::uint64_t>(vectors, std::bit_ceil<std::uint64_t>(tiles_in(size.columns, native))));
  const int lanes = vectors * native;
  // Three quarters of the registers hold sums.
  const int height = even_share(size.rows, std::min(12, cpu.vector_registers * 3 / 4 / vectors));
  Tiling tiling{.unit = Unit::gang, .depth = even_share(size.depth, depth), .registers = {height, lanes}};

  // Processors with wider vectors have larger L2 caches. This is half of the smallest.
  const std::int64_t cached_cells = std::max(32, cpu.vector_bytes) * 8192 / byte_size(size.sum());
  const std::int64_t column_panels = tiles_in(size.columns, lanes);
  int across = even_share(column_panels, std::max<std::int64_t>(1, cached_cells / tiling.depth / lanes));
  int down = even_share(tiles_in(size.rows, height), 16);
  const std::int64_t enough = cpu.workers > 1 ? 4 * cpu.workers : 1;
  for (;; --(down >= across ? down : across)) {
    tiling.block = {down * height, across * lanes};
    if (block_count(size, tiling) >= enough || down * across == 1) break;
  }
  split_for(enough, size, tiling);
  return tiling;
}

std::vector<Tiling> on_cpu(const passes::Target& cpu, const ProductSize& size) {
  const int widest = cpu.vector_registers / 8;
  return {in_gangs(cpu, size, widest, 512), in_gangs(cpu, size, widest, 1024), in_gangs(cpu, size, widest, 256),
          in_gangs(cpu, size, widest / 2, 512)};
}

bool fits(const Capabilities& gpu, const ProductSize& size, const Tiling& tiling) {
  const auto [rows, columns] = tiling.block;
  const int units = rows / tiling.registers.rows * columns / tiling.registers.columns;
  const int lines = std::max(rows, tiling.depth) + std::max(columns, tiling.depth);
  const int stage_cells = ((rows + columns) * tiling.depth) + (lines * tiling.padding);
  const int bytes = tiling.stages * stage_cells * byte_size(staged_type(size, tiling));
  if (tiling.unit == Unit::thread) {
    constexpr int most_bytes_of_sums = 512;
    return units <= gpu.max_block_size && bytes <= gpu.shared_bytes &&
           tiling.registers.rows * tiling.registers.columns * byte_size(size.sum()) <= most_bytes_of_sums;
  }
  const int strip_bytes = units * strip_side * (tiling.registers.columns + strip_padding) * byte_size(size.sum());
  return units * gpu.subgroup_size <= gpu.max_block_size && bytes + strip_bytes <= gpu.shared_bytes;
}

/// From the largest down.
std::vector<Tiling> gpu_shapes(const Device& device, const ProductSize& size) {
  // Matrix units would round f32 to tf32.
  const MatrixUnit* unit = is_narrow_float(size.input) ? device.capabilities().matrix_unit(size.input) : nullptr;
  if (unit != nullptr && std::max({unit->rows, unit->columns, unit->depth}) <= strip_side) {
    // Eight lines must start in different banks. CUDA sees to that by swizzling.
    const int padding = device.arch() == Arch::cuda ? 0 : run_bytes / byte_size(size.input);
    return {{Unit::matrix_unit, {128, 256}, 64, {64, 64}, 3, padding},
            {Unit::matrix_unit, {128, 128}, 64, {64, 64}, 2, padding},
            {Unit::matrix_unit, {128, 128}, 32, {64, 64}, 2, padding},
            {Unit::matrix_unit, {64, 64}, 32, {32, 32}, 3, padding},
            {Unit::matrix_unit, {32, 32}, 32, {16, 16}, 2, padding}};
  }
  const int run = run_bytes / byte_size(size.sum());
  return {{Unit::thread, {128, 256}, 4 * run, {8, 16}, 3, run},
          {Unit::thread, {128, 128}, 4 * run, {8, 16}, 3, run},
          {Unit::thread, {64, 128}, 4 * run, {8, 8}, 3, run},
          {Unit::thread, {64, 64}, 4 * run, {4, 4}, 2, run},
          {Unit::thread, {32, 32}, 4 * run, {2, 4}, 2, run}};
}

std::vector<Tiling> on_gpu(const Device& device, const ProductSize& size) {
  constexpr int typical_processors = 32;
  const Capabilities& gpu = device.capabilities();
  const int processors = gpu.processors > 0 ? gpu.processors : typical_processors;
  std::vector<Tiling> tilings = gpu_shapes(device, size);
  const Tiling smallest = tilings.back();
  tilings.pop_back();
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const bool overhangs = tiling.block.rows >= 2 * size.rows || tiling.block.columns >= 2 * size.columns;
    return overhangs || !fits(gpu, size, tiling) || 4 * block_count(size, tiling) < 3 * processors;
  });
  tilings.push_back(smallest);
  split_for(2 * processors, size, tilings.back());
  return tilings;
}

}  // namespace

std::vector<Tiling> tilings_for(const Device& device, const ProductSize& size) {
  if (is_gpu(device)) return on_gpu(device, size);
  const codegen::Compiler* compiler = device.state().compiler.get();
  return on_cpu(compiler != nullptr ? compiler->target() : passes::Target{}, size);
}

}  // namespace raddle::algorithms
