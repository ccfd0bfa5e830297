// Launching kernels on a stream.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"
#include "runtime/cuda/loaded_task.h"
#include "runtime/fork.h"

namespace raddle::runtime::cuda {

class CudaStream;

struct CudaExecutable final : Executable {
  CudaExecutable(CudaStream& default_stream, const CompiledKernel& kernel);
  void launch(std::span<Bits> slots) const override;
  [[nodiscard]] std::vector<double> time(std::span<Bits> slots) const override;

  CudaStream& default_stream;
  std::size_t frame_bytes;
  std::uint32_t frame_slot;
  std::vector<LoadedTask> tasks;
};

class CudaEvent final : public runtime::Event {
 public:
  CudaEvent();
  void record(cuda::Stream stream) const;
  [[nodiscard]] bool is_done() const override;
  void synchronise() const override;
  [[nodiscard]] double seconds_since(const runtime::Event& earlier) const override;
  [[nodiscard]] cuda::Event handle() const { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(cuda::Event event) const;
  };
  std::unique_ptr<OpaqueEvent, Destroy> handle_;
};

class CudaStream final : public runtime::Stream {
 public:
  /// The default stream.
  explicit CudaStream(Backend& backend) : backend_(backend) {}
  /// A blocking stream, so that the driver keeps it in order with the default one.
  static std::unique_ptr<CudaStream> make(Backend& backend);
  ~CudaStream() override;

  /// The default stream's, if it is null.
  static cuda::Stream handle_of(const runtime::Stream* stream);

  void launch(const Executable& code, std::span<Bits> slots) override;
  std::vector<double> time(const CudaExecutable& code, std::span<Bits> slots);
  void fill(const Fill& fill) override;
  void wait_for(const runtime::Event& event) override;

 private:
  struct Destroy {
    void operator()(cuda::Stream stream) const;
  };
  using Handle = std::unique_ptr<OpaqueStream, Destroy>;

  static Handle open(bool is_blocking);
  /// The stream's launches share one frame, so the lock must be held until the last task is queued.
  std::unique_lock<LongMutex> lend_frame(const CudaExecutable& code, std::span<Bits> slots);
  void launch_group(const Api& api, std::span<const LoadedTask> tasks, std::span<Bits> slots);

  Backend& backend_;
  const Gpu& gpu_ = Gpu::get();
  Handle handle_;
  LongMutex frame_mutex_;
  std::unique_ptr<Buffer> frame_;
  LongMutex branches_mutex_;
  /// For tasks that run beside another. They are joined to this stream before the launch returns.
  std::vector<Handle> branches_;
};

}  // namespace raddle::runtime::cuda
