#include "runtime/vulkan/transfers.h"

#include <algorithm>
#include <cstring>

namespace raddle::runtime::vulkan {
namespace {

constexpr std::size_t stage_bytes = std::size_t{4} << 20;
constexpr std::size_t largest_inline = 4096;

}  // namespace

Place Transfers::take(std::size_t bytes) {
  if (used_ + bytes > stage_bytes) {
    const std::size_t next = (current_ + 1) % stages_.size();
    queue_.wait(stages_[next].last_use);
    current_ = next;
    used_ = 0;
  }
  std::unique_ptr<Block>& block = stages_[current_].block;
  if (!block) block = Block::make(gpu_, Block::Use::staging, stage_bytes);
  const Place place{block.get(), used_};
  used_ += round_up(bytes, 64);
  return place;
}

Serial Transfers::copy(Place to, Place from, std::size_t bytes) {
  return stages_[current_].last_use = queue_.add([&](CommandList& commands) { commands.copy(to, from, bytes); });
}

void Transfers::upload(Place to, const std::byte* from, std::size_t bytes) {
  if (bytes <= largest_inline && (to.offset | bytes) % 4 == 0) {
    queue_.add([&](CommandList& commands) { commands.write(to, from, bytes); });
    return;
  }
  if (to.block->mapped != nullptr && !always_stage_ && bytes >= stage_bytes) {
    queue_.finish();
    std::memcpy(to.mapped(), from, bytes);
    return;
  }
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += stage_bytes) {
    const std::size_t size = std::min(bytes - done, stage_bytes);
    const Place stage = take(size);
    std::memcpy(stage.mapped(), from + done, size);
    const Serial serial = copy(to + done, stage, size);
    if (size == stage_bytes) queue_.flush(serial);
  }
}

void Transfers::download(std::byte* to, Place from, std::size_t bytes) {
  if (from.block->mapped != nullptr && !always_stage_) {
    queue_.finish();
    std::memcpy(to, from.mapped(), bytes);
    return;
  }
  struct Piece {
    Place stage;
    std::size_t size = 0;
    Serial serial = 0;
  };
  const auto request = [&](std::size_t offset) {
    const std::size_t size = std::min(bytes - offset, stage_bytes);
    const Place stage = take(size);
    const Serial serial = copy(stage, from + offset, size);
    queue_.flush(serial);
    return Piece{stage, size, serial};
  };
  const std::scoped_lock lock(mutex_);
  Piece next = request(0);
  for (std::size_t done = 0; done < bytes;) {
    const Piece piece = next;
    if (done + piece.size < bytes) next = request(done + piece.size);
    queue_.wait(piece.serial);
    std::memcpy(to + done, piece.stage.mapped(), piece.size);
    done += piece.size;
  }
}

}  // namespace raddle::runtime::vulkan
