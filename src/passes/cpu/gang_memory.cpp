#include "passes/cpu/gang_memory.h"

#include <algorithm>
#include <utility>

#include "passes/cpu/quads.h"
#include "passes/effects.h"

namespace raddle::passes {

using namespace ir;

namespace {

/// Each vector of a cluster takes about `stride` shuffles, and under a mask as many more for that. Up to here it still
/// beats going lane by lane.
constexpr std::int64_t cheap_stride = 4;

/// How many ops deep a stored value may be, and still be computed on interleaved components.
constexpr int max_interleaved_depth = 4;

std::vector<std::uint32_t> indices_of(const Values& values) {
  std::vector<std::uint32_t> indices(values.size());
  std::ranges::transform(values, indices.begin(), &Value::index);
  return indices;
}

}  // namespace

/// One vector's worth of the memory that a cluster covers. Chunks stay between the first scalar of the first lane and
/// the last scalar of the last, so they need no margin around the array.
struct GangMemory::Chunk {
  std::int64_t displacement;
  std::vector<Pick> contents;  ///< For each position, which of the cluster's cells and which lane, if any.
};

std::vector<GangMemory::Cluster> GangMemory::clusters(const Cells& cells, std::int64_t stride) {
  std::vector<Cluster> all;
  for (const auto& cell : cells) {
    if (all.empty() || cell.first - all.back().front().first >= stride) all.emplace_back();
    all.back().emplace_back(cell);
  }
  return all;
}

std::vector<GangMemory::Chunk> GangMemory::chunks(const Cluster& cluster, std::int64_t stride) const {
  const int width = gang_.width();
  const std::int64_t start = cluster.front().first;
  const std::int64_t length = cluster.back().first - start + (stride * (width - 1)) + 1;
  std::vector<Chunk> all;
  for (std::int64_t done = 0; done < length; done += width) {
    all.push_back({start + std::min(done, length - width), std::vector<Pick>(width)});
  }
  for (int cell = 0; cell < std::ssize(cluster); ++cell) {
    for (int lane = 0; lane < width; ++lane) {
      const std::int64_t displacement = cluster[cell].first + (stride * lane);
      Chunk& chunk = all[(displacement - start) / width];
      chunk.contents[displacement - chunk.displacement] = {cell, lane};
    }
  }
  return all;
}

Value GangMemory::assemble(const Values& sources, const std::vector<Pick>& picks) {
  // Pairs of sources are shuffled into place, then the parts are blended, which is cheaper than shuffling.
  const int width = gang_.width();
  std::vector<int> used;
  for (int source = 0; source < std::ssize(sources); ++source) {
    if (std::ranges::any_of(picks, [&](Pick pick) { return pick.source == source; })) used.push_back(source);
  }
  Value result;
  for (std::size_t pair = 0; pair < used.size(); pair += 2) {
    const int a = used[pair];
    const int b = used[std::min(pair + 1, used.size() - 1)];
    std::vector<int> place(width, -1);
    std::vector<int> blend(width);
    for (int position = 0; position < width; ++position) {
      const auto [source, lane] = picks[position];
      if (source == a || source == b) place[position] = source == a ? lane : width + lane;
      blend[position] = place[position] < 0 ? position : width + position;
    }
    const Value part = out_.shuffle(sources[a], sources[b], std::move(place));
    result = result ? out_.shuffle(result, part, blend) : part;
  }
  return result;
}

Value GangMemory::chunk_mask(const Chunk& chunk, Value mask) {
  std::vector<int> pattern;
  pattern.reserve(chunk.contents.size());
  for (const Pick& pick : chunk.contents) pattern.push_back(pick.source < 0 ? gang_.width() : pick.lane);
  const bool has_gaps = std::ranges::find(pattern, gang_.width()) != pattern.end();
  return out_.shuffle(mask, has_gaps ? out_.boolean(false, gang_.width()) : mask, std::move(pattern));
}

Value GangMemory::load_mask(const GangAccess& access, Value offset, std::int64_t displacement, std::int64_t length) {
  const Memory& memory = out_.function()[access.memory];
  const Interval range = out_.range(offset);
  const bool is_safe =
      is_in_bounds(memory, range, displacement) && is_in_bounds(memory, range, displacement + length - 1);
  return is_safe ? gang_.all_on() : access.mask;
}

// Idle lanes read the array's start, where there is room for the cells, since a lane that is on finds room for them
// further along.
Value GangMemory::harmless_offsets(const GangAccess& access, std::int64_t lowest) {
  const Memory& memory = out_.function()[access.memory];
  if (!memory.layout.is_static() && !memory.contiguous) return {};
  return out_.select(access.mask, access.offset.all, out_.integer(out_.type(access.offset.all), -lowest));
}

Values GangMemory::gather(const GangAccess& access, const Cluster& cells) {
  Value offsets = access.offset.all;
  const std::int64_t lowest = cells.front().first;
  Value mask = load_mask(access, offsets, lowest, cells.back().first - lowest + 1);
  // Without the instruction, which no processor has for bytes or shorts, a masked gather is a branch for each lane.
  const bool has_instruction = has_fast_gather_ && byte_size(out_.function()[access.memory].scalar) >= 4;
  if (const Value harmless = has_instruction || gang_.is_true(mask) ? Value{} : harmless_offsets(access, lowest)) {
    offsets = harmless;
    mask = gang_.all_on();
  }
  Values values;
  for (const auto& cell : cells) values.push_back(out_.load_lanes(access.memory, mask, offsets, cell.first));
  return values;
}

Values GangMemory::gather_quads(const GangAccess& access, const Cells& cells) {
  const std::int64_t lowest = cells.begin()->first;
  const std::int64_t highest = cells.rbegin()->first;
  const Value offsets = gang_.width() < quad_size ? Value{} : harmless_offsets(access, lowest);
  if (!offsets) return gather(access, {cells.begin(), cells.end()});

  // Only what lies between the first cell and the last is sure to be there.
  const std::int64_t length = std::min<std::int64_t>(highest - lowest + 1, quad_size);
  const Value wanted = first_lanes(out_, out_.integer(Scalar::i64, length), quad_size);
  Values values;
  for (const Cluster& cluster : clusters(cells, quad_size)) {
    if (cluster.size() == 1) {
      values.push_back(gather(access, cluster).front());
      continue;
    }
    const std::int64_t start = std::min(cluster.front().first, highest + 1 - length);
    Values quads;
    for (int lane = 0; lane < gang_.width(); ++lane) {
      quads.push_back(out_.load_lanes(access.memory, wanted, out_.extract(offsets, lane), start));
    }
    const Quad components = components_of(out_, quads);
    for (const auto& cell : cluster) values.push_back(components[cell.first - start]);
  }
  return values;
}

void GangMemory::scatter(const GangAccess& access, std::int64_t displacement, Value value) {
  out_.store_lanes(access.memory, access.mask, gang_.spread(access.offset.all), gang_.spread(value), displacement);
}

Values GangMemory::load_cluster(const GangAccess& access, const Cluster& cluster) {
  const auto [all, first, stride, guard] = access.offset;
  const std::int64_t start = cluster.front().first;
  if (stride == 0) return {gang_.spread(out_.load(access.memory, {&first, 1}, start))};
  const std::int64_t length = cluster.back().first - start + (stride * (gang_.width() - 1)) + 1;
  const Value mask = load_mask(access, first, start, length);
  if (stride == 1) return {out_.load_lanes(access.memory, mask, first, start)};

  if (stride > cheap_stride && !gang_.is_true(mask)) return gather(access, cluster);
  Values loaded;
  std::vector<std::vector<Pick>> picks(cluster.size(), std::vector<Pick>(gang_.width()));
  for (const Chunk& chunk : chunks(cluster, stride)) {
    for (int position = 0; position < gang_.width(); ++position) {
      const auto [cell, lane] = chunk.contents[position];
      if (cell >= 0) picks[cell][lane] = {static_cast<int>(loaded.size()), position};
    }
    const Value wanted = gang_.is_true(mask) ? mask : chunk_mask(chunk, mask);
    loaded.push_back(out_.load_lanes(access.memory, wanted, first, chunk.displacement));
  }
  Values values;
  for (const std::vector<Pick>& lanes : picks) values.push_back(assemble(loaded, lanes));
  if (std::ssize(cluster) == stride) loaded_chunks_[indices_of(values)] = loaded;
  return values;
}

Values GangMemory::interleaved(const Values& components, int depth) {
  if (const auto found = loaded_chunks_.find(indices_of(components)); found != loaded_chunks_.end()) {
    return found->second;
  }
  const Function& function = out_.function();
  const Value first = components.front();
  if (function.constant(first) || function.match(first, Opcode::splat) != nullptr) {
    return std::ranges::count(components, first) == std::ssize(components) ? components : Values{};
  }
  if (depth == 0 || !function[first].op) return {};
  const Op model = function[function[first].op];
  const auto is_like_model = [&](Value component) { return function.match(component, model.code) != nullptr; };
  if (!info(model.code).is(OpInfo::elementwise) || info(model.code).cost > 1 ||
      !std::ranges::all_of(components, is_like_model)) {
    return {};
  }

  std::vector<Values> operands(components.size());
  for (std::uint32_t number = 0; number < model.operand_count; ++number) {
    Values column;
    for (const Value component : components)
      column.push_back(function.operand(function[function[component].op], number));
    const Values chunks = interleaved(column, depth - 1);
    if (chunks.empty()) return {};
    for (std::size_t k = 0; k < chunks.size(); ++k) operands[k].push_back(chunks[k]);
  }
  Values chunks;
  for (const Values& of_chunk : operands) chunks.push_back(out_.apply(model.code, of_chunk));
  return chunks;
}

void GangMemory::store_cluster(const GangAccess& access, const Cluster& cluster) {
  const auto [all, first, stride, guard] = access.offset;
  if (stride == 1) {
    return out_.store_lanes(access.memory, access.mask, first, gang_.spread(cluster[0].second), cluster[0].first);
  }
  if (stride > cheap_stride && std::ssize(cluster) < stride) {
    for (const auto& [displacement, value] : cluster) scatter(access, displacement, value);
    return;
  }
  Values values;
  for (const auto& cell : cluster) values.push_back(gang_.spread(cell.second));
  const Values whole = std::ssize(cluster) == stride ? interleaved(values, max_interleaved_depth) : Values{};
  for (std::size_t number = 0; const Chunk& chunk : chunks(cluster, stride)) {
    const Value contents = whole.empty() ? assemble(values, chunk.contents) : whole[number++];
    if (contents) out_.store_lanes(access.memory, chunk_mask(chunk, access.mask), first, contents, chunk.displacement);
  }
}

void GangMemory::load(const GangAccess& access, Cells& cells) {
  if (gang_.is_uniform(access.offset)) {
    for (auto& [displacement, value] : cells) value = out_.load(access.memory, {&access.offset.all, 1}, displacement);
    return;
  }
  const auto by_pattern = [&] {
    Values values;
    for (const Cluster& cluster : clusters(cells, access.offset.stride)) {
      const Values loaded = load_cluster(access, cluster);
      values.insert(values.end(), loaded.begin(), loaded.end());
    }
    return values;
  };
  const auto by_lane = [&] { return gather(access, {cells.begin(), cells.end()}); };
  const Values values =
      is_scattered(access.offset) ? gather_quads(access, cells) : out_.if_(access.offset.guard, by_pattern, by_lane);
  auto next = values.begin();
  for (auto& cell : cells) cell.second = *next++;
}

void GangMemory::store(const GangAccess& access, const Cells& cells) {
  const auto by_pattern = [&] {
    for (const Cluster& cluster : clusters(cells, access.offset.stride)) store_cluster(access, cluster);
    return Values{};
  };
  const auto by_lane = [&] {
    for (const auto& [displacement, value] : cells) {
      if (gang_.is_uniform(access.offset) && !out_.type(value).is_vector()) {
        out_.store(access.memory, {&access.offset.all, 1}, value, displacement);
      } else {
        scatter(access, displacement, value);
      }
    }
    return Values{};
  };
  if (is_scattered(access.offset) || access.offset.stride == 0) {
    by_lane();
  } else {
    out_.if_(access.offset.guard, by_pattern, by_lane);
  }
}

}  // namespace raddle::passes
