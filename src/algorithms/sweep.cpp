// A scan needs each tile to know the total of those before it. Where a block may wait for earlier ones, it looks back
// at what they have published, and the numbers are read once. Otherwise a first loop totals each span of tiles.
#include "algorithms/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "algorithms/look_back.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::algorithms {
namespace {

using lang::Expr;
using lang::Place;
using namespace lang::notation;
using lib::when;

Expr pieces_in(const Expr& count, const Expr& size) {
  return count / size + lang::cast(count % size > 0, count.scalar());
}

void for_each_in(const lang::Range& range, const std::function<void(const Expr&)>& body) {
  body(lang::begin_for({&range, 1}).front());
  lang::end_loop();
}

}  // namespace

Sweep::Sweep(const Device& device, const ValueType& element, Opcode combiner, Tiles tiles)
    : element_(element), combiner_(combiner) {
  const Capabilities& capabilities = device.capabilities();
  const int bytes = element.shape.size() * byte_size(element.scalar);
  threads_ = is_gpu(device) ? std::min(8 * capabilities.subgroup_size, capabilities.max_block_size)
                            : capabilities.subgroup_size;
  run_ = is_gpu(device) ? std::clamp(16 / bytes, 1, 4) : 1;
  rounds_ = bytes > 16 ? 1 : 4;
  most_spans_ = is_gpu(device) ? 1024 : 8 * capabilities.processors;
  looks_back_ = is_gpu(device) && capabilities.has(Feature::forward_progress) && can_look_back(element);
  if (looks_back_) rounds_ = tiles == Tiles::longer ? 12 : 8;
}

std::string Sweep::name(std::string_view purpose) const {
  return fmt::format("{}_{}", purpose, raddle::name(combiner_));
}
Expr Sweep::combine(const Expr& a, const Expr& b) const { return lang::apply(combiner_, {a, b}); }
Expr Sweep::nothing() const { return lib::neutral(combiner_, element_); }

View Sweep::work_for_total(Scratch& scratch) const { return scratch.take(element_, most_spans_); }

View Sweep::work_for_scan(Scratch& scratch, std::int64_t count) const {
  return looks_back_ ? look_back_board(scratch, (count + tile_size() - 1) / tile_size()) : work_for_total(scratch);
}

Expr Sweep::for_each_span(const Expr& count, const std::function<void(const Expr&, const lang::Range&)>& body) const {
  const Expr tiles = pieces_in(count, like(count, tile_size()));
  const Expr each = max(pieces_in(tiles, like(count, most_spans_)), 1);
  Expr spans = min(tiles, most_spans_);
  const Expr block = lang::component(lang::begin_launch({&spans, 1}, {&threads_, 1}).block, 0);
  body(block, {block * each, min(block * each + each, tiles)});
  lang::end_loop();
  return spans;
}

void Sweep::for_each_item(const Expr& tile, const Expr& count,
                          const std::function<void(int, const Expr&)>& visit) const {
  const lib::Group subgroup = lib::Group::subgroup();
  const Expr ours = subgroup.index() * (subgroup.size() * rounds_ * run_) + subgroup.lane() * run_;
  const Expr start = tile * tile_size();
  const auto visit_all = [&](bool is_whole) {
    for (int item = 0; item < rounds_ * run_; ++item) {
      const int step = (item / run_ * subgroup.size() * run_) + (item % run_);
      const auto visit_one = [&] { visit(item, start + ours + step); };
      is_whole ? visit_one() : when(ours + step < count - start, visit_one);
    }
  };
  when(count - start >= tile_size(), [&] { visit_all(true); }, [&] { visit_all(false); });
}

Expr Sweep::total_spans(const Expr& count, const Cells& totals, const Read& read) const {
  return for_each_span(count, [&](const Expr& block, const lang::Range& tiles) {
    const Place sum = lang::declare(nothing());
    for_each_in(tiles, [&](const Expr& tile) {
      for_each_item(tile, count, [&](int /*item*/, const Expr& index) { sum.store(combine(sum.load(), read(index))); });
    });
    const Expr all = lib::block_reduce(combiner_, sum.load());
    when(equal(lang::thread_index(), 0), [&] { totals.at({block}).store(all); });
  });
}

Expr Sweep::total_of_first(const Expr& spans, const Cells& totals) const {
  const Place sum = lang::declare(nothing());
  lib::repeat((spans - lang::thread_index() + (threads_ - 1)) / threads_, [&](const Expr& turn) {
    sum.store(combine(sum.load(), totals.at({turn * threads_ + lang::thread_index()}).load()));
  });
  return lib::block_reduce(combiner_, sum.load());
}

void Sweep::total(const Expr& count, const Cells& work, const Read& read, const Place& result) const {
  const Expr spans = total_spans(count, work, read);
  const Expr one = lib::int32(1);
  lang::begin_launch({&one, 1}, {&threads_, 1});
  const Expr all = total_of_first(spans, work);
  when(equal(lang::thread_index(), 0), [&] { result.store(all); });
  lang::end_loop();
}

void Sweep::scan_tile(const Expr& tile, const Expr& count, const Read& read, const Write& write,
                      const std::function<Expr(const Expr&)>& before_tile) const {
  std::vector<Place> items(static_cast<std::size_t>(rounds_) * run_);
  for (Place& item : items) item = lang::declare(nothing());
  for_each_item(tile, count, [&](int item, const Expr& index) { items[item].store(read(index)); });

  // A subgroup has consecutive rounds, in each of which its lanes have consecutive runs.
  const lib::Group subgroup = lib::Group::subgroup();
  std::vector<Expr> before_runs;
  Expr of_subgroup = nothing();
  for (int round = 0; round < rounds_; ++round) {
    Expr of_run = items[static_cast<std::size_t>(round) * run_].load();
    for (int k = 1; k < run_; ++k) of_run = combine(of_run, items[(round * run_) + k].load());
    const Expr through_run = combine(of_subgroup, subgroup.inclusive_scan(combiner_, of_run));
    before_runs.push_back(subgroup.previous(through_run, of_subgroup));
    of_subgroup = subgroup.shuffle(through_run, lib::int32(subgroup.size() - 1));
  }
  const lib::SubgroupTotals totals = lib::share_totals(combiner_, of_subgroup, equal(subgroup.lane(), 0));
  const Expr before_subgroup = combine(before_tile(totals.all), totals.earlier);

  std::vector<Expr> before;
  before.reserve(items.size());
  for (int item = 0; item < std::ssize(items); ++item) {
    before.push_back(item % run_ == 0 ? combine(before_subgroup, before_runs[item / run_])
                                      : combine(before.back(), items[item - 1].load()));
  }
  for_each_item(tile, count, [&](int item, const Expr& index) { write(index, items[item].load(), before[item]); });
}

void Sweep::scan(const Expr& count, const Cells& work, const Read& read, const Write& write) const {
  if (looks_back_) {
    const Expr tiles = pieces_in(count, like(count, tile_size()));
    lang::begin_launch({&tiles, 1}, {&threads_, 1});
    const Expr tile = lang::cast(take_ticket(work), count.scalar());
    scan_tile(tile, count, read, write, [&](const Expr& total) { return look_back(work, tile, combiner_, total); });
    return lang::end_loop();
  }
  total_spans(count, work, read);
  for_each_span(count, [&](const Expr& block, const lang::Range& tiles) {
    const Place so_far = lang::declare(total_of_first(block, work));
    for_each_in(tiles, [&](const Expr& tile) {
      scan_tile(tile, count, read, write, [&](const Expr& total) {
        Expr before = so_far.load();
        so_far.store(combine(before, total));
        return before;
      });
    });
  });
}

}  // namespace raddle::algorithms
