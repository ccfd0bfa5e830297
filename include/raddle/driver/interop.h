// Sharing a GPU with other libraries. `View::wrap` takes their memory, and `View::data` gives them ours.
#pragma once

#include <span>

#include "raddle/driver/program.h"

namespace raddle {

// `stream` is a `CUstream` or a `cudaStream_t` of the primary context. Neither call makes the host wait, and on the CPU
// they do nothing.

/// The device's later work waits for what is now in the stream.
void wait_for_stream(const Device& device, void* stream);
/// The stream's later work waits for the device's work so far.
void make_stream_wait(const Device& device, void* stream);

/// Call before anything else writes the view's memory: lazy tensors that would read the old cells are computed first.
/// It throws in a recording, under a tape and in forward mode.
void prepare_for_write(const View& view);

/// As `Program::launch`, but a program of the CPU or of Vulkan may be given CUDA's views too. They are copied to the
/// host, where they overlap as they did, and back if the kernel writes them.
void launch_with_copies(const Program& program, std::span<const Argument> arguments, std::span<Bits> results = {});

}  // namespace raddle
