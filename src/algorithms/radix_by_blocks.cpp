// A subgroup takes consecutive keys, one for each lane at a time, and ranks each among its earlier ones with that
// digit: ballots find the lanes that share a digit, and the subgroup keeps a counter for each digit.
#include <algorithm>
#include <set>

#include "algorithms/radix_pass.h"
#include "lang/blocks.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::algorithms {
namespace {

using lang::ArrayRef;
using lang::Expr;
using lang::Place;
using namespace lang::notation;
using lib::at;
using lib::int32;
using lib::when;

/// Cells pass through shared memory as words, so that arrays of many types take turns with one or two.
Scalar word_for(Scalar scalar) { return bit_width(scalar) > 32 ? Scalar::u64 : Scalar::u32; }
Scalar bits_of(Scalar scalar) { return is_float(scalar) ? as_unsigned(scalar) : scalar; }

class ByBlocks final : public RadixPass {
 public:
  ByBlocks(const Capabilities& device, std::span<const View> arrays)
      : threads_(std::min({8 * device.subgroup_size, device.max_block_size, digit_count})),
        subgroups_(threads_ / device.subgroup_size) {
    std::set<Scalar> words;
    for (const View& array : arrays) words.insert(word_for(array.element_type().scalar));
    int bytes_per_key = 0;
    for (const Scalar word : words) bytes_per_key += byte_size(word);
    // Beside the counters, there are the digits' offsets and the scan's scratch.
    const int room = std::min(device.shared_bytes, 48 << 10) - ((subgroups_ + 3) * digit_count * 4);
    while (items_ > 1 && tile_size() * bytes_per_key > room) items_ /= 2;
  }

  [[nodiscard]] int tile_size() const override { return threads_ * items_; }

  void count(const PassArguments& pass, const Expr& tiles) const override {
    const Tile tile = begin_tile(pass, tiles);
    const ArrayRef counters = zeroed_counters(1);
    const std::vector<Expr> keys = load(tile, pass.from[0], 0);
    for (int item = 0; item < items_; ++item) {
      when(position(item) < tile.length,
           [&] { at(counters, {pass.digit_of(keys[item])}).atomic(Opcode::add, int32(1)); });
    }
    lang::block_barrier();
    for (const Expr& digit : our_digits())
      pass.counts.at({digit * tiles + tile.number}).store(at(counters, {digit}).load());
    lang::end_loop();
  }

  void move(const PassArguments& pass, const Expr& tiles) const override {
    const Tile tile = begin_tile(pass, tiles);
    const std::vector<Expr> keys = load(tile, pass.from[0], 0);
    const ArrayRef offsets = lang::shared_scratch("offsets", pass.length.type(), digit_count);
    const std::vector<Expr> ranks = rank(pass, tile, keys, [&](const Expr& digit, const Expr& first_rank) {
      at(offsets, {digit}).store(pass.counts.at({digit * tiles + tile.number}).load() - first_rank);
    });

    std::vector<Expr> targets;
    for (std::size_t array = 0; array < pass.from.size(); ++array) {
      for (int component = 0; component < pass.from[array].element_type().shape.size(); ++component) {
        const std::vector<Expr> sorted = reorder(array == 0 ? keys : load(tile, pass.from[array], component), ranks);
        for (int item = 0; item < items_; ++item) {
          const Expr rank = lang::thread_index() + item * threads_;
          if (array == 0) targets.push_back(at(offsets, {pass.digit_of(sorted[item])}).load() + rank);
          when(rank < tile.length, [&] { part(pass.to[array].at({targets[item]}), component).store(sorted[item]); });
        }
      }
    }
    lang::end_loop();
  }

 private:
  struct Tile {
    Expr number;
    Expr start;
    Expr length;
  };

  [[nodiscard]] Tile begin_tile(const PassArguments& pass, const Expr& tiles) const {
    const Expr number = lang::component(lang::begin_launch({&tiles, 1}, {&threads_, 1}).block, 0);
    const Expr start = lang::cast(number, pass.length.scalar()) * tile_size();
    return {number, start, lang::cast(min(pass.length - start, tile_size()), Scalar::i32)};
  }

  /// In the tile, before it is sorted.
  [[nodiscard]] Expr position(int item) const {
    const lib::Group subgroup = lib::Group::subgroup();
    return subgroup.index() * (subgroup.size() * items_) + subgroup.lane() + item * subgroup.size();
  }

  static Place part(const Place& cell, int component) {
    return cell.type().shape.rank == 0 ? cell : cell.pick({&component, 1}, {});
  }

  /// Past the end, the last cell stands in.
  [[nodiscard]] std::vector<Expr> load(const Tile& tile, const Cells& cells, int component) const {
    std::vector<Expr> items(items_);
    for (int item = 0; item < items_; ++item) {
      items[item] = part(cells.at({tile.start + min(position(item), tile.length - 1)}), component).load();
    }
    return items;
  }

  [[nodiscard]] std::vector<Expr> our_digits() const {
    std::vector<Expr> digits(digit_count / threads_);
    for (int k = 0; k < std::ssize(digits); ++k) digits[k] = lang::thread_index() * std::ssize(digits) + k;
    return digits;
  }

  [[nodiscard]] ArrayRef zeroed_counters(int rows) const {
    ArrayRef counters = lang::shared_scratch("counters", {Scalar::i32, {}}, std::int64_t{rows} * digit_count);
    for (int first = 0; first < rows * digit_count; first += threads_)
      at(counters, {lang::thread_index() + first}).store(int32(0));
    lang::block_barrier();
    return counters;
  }

  /// Where each key comes in the sorted tile. `note` is told, in one thread, where each digit starts.
  template <class Note>
  [[nodiscard]] std::vector<Expr> rank(const PassArguments& pass, const Tile& tile, const std::vector<Expr>& keys,
                                       const Note& note) const {
    const lib::Group subgroup = lib::Group::subgroup();
    const ArrayRef counters = zeroed_counters(subgroups_);
    const auto count_of = [](const Expr& mask) {
      return lang::cast(lang::apply(Opcode::popcount, {mask}), Scalar::i32);
    };
    std::vector<Place> ours;
    std::vector<Expr> ranks;
    for (int item = 0; item < items_; ++item) {
      // What lies past the end sorts last.
      const Expr digit = where(position(item) < tile.length, pass.digit_of(keys[item]), digit_count - 1);
      const Expr peers = subgroup.match(digit, digit_bits);
      ours.push_back(at(counters, {subgroup.index() * digit_count + digit}));
      const Expr earlier = ours.back().load();
      const Expr below = count_of(peers & subgroup.lanes_below());
      ranks.push_back(earlier + below);
      subgroup.barrier();
      when(equal(below, 0), [&] { ours.back().store(earlier + count_of(peers)); });
      subgroup.barrier();
    }
    lang::block_barrier();
    scan_counters(counters, note);
    lang::block_barrier();
    for (int item = 0; item < items_; ++item) ranks[item] = ranks[item] + ours[item].load();
    return ranks;
  }

  /// By digit, and then by subgroup.
  template <class Note>
  void scan_counters(const ArrayRef& counters, const Note& note) const {
    std::vector<Expr> before{int32(0)};
    for (const Expr& digit : our_digits()) {
      for (int row = 0; row < subgroups_; ++row)
        before.push_back(before.back() + at(counters, {digit + row * digit_count}).load());
    }
    const Expr of_others = lib::block_scan(Opcode::add, before.back()).exclusive;
    for (auto next = before.begin(); const Expr& digit : our_digits()) {
      note(digit, of_others + *next);
      for (int row = 0; row < subgroups_; ++row) at(counters, {digit + row * digit_count}).store(of_others + *next++);
    }
  }

  /// Gives each thread every `threads_`th of the sorted tile.
  [[nodiscard]] std::vector<Expr> reorder(std::vector<Expr> items, const std::vector<Expr>& ranks) const {
    const Scalar scalar = items[0].scalar();
    const ArrayRef words = lang::shared_scratch("sorted", {word_for(scalar), {}}, tile_size());
    for (int item = 0; item < items_; ++item) {
      at(words, {ranks[item]}).store(lang::cast(lang::bit_cast(items[item], bits_of(scalar)), word_for(scalar)));
    }
    lang::block_barrier();
    for (int item = 0; item < items_; ++item) {
      const Expr word = at(words, {lang::thread_index() + item * threads_}).load();
      items[item] = lang::bit_cast(lang::cast(word, bits_of(scalar)), scalar);
    }
    lang::block_barrier();
    return items;
  }

  int threads_;
  int subgroups_;
  int items_ = 16;  ///< For each thread.
};

}  // namespace

std::unique_ptr<RadixPass> pass_by_blocks(const Capabilities& device, std::span<const View> arrays) {
  return std::make_unique<ByBlocks>(device, arrays);
}

}  // namespace raddle::algorithms
