// Ranks over MPI. This is all inline, so only a program that includes it links to MPI, and to the MPI of its choice.
#pragma once

#include <mpi.h>

#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/distributed/domain.h"

namespace raddle {

class MpiTransport final : public Transport {
 public:
  /// Works on a duplicate of the communicator, so its messages never meet the program's own.
  explicit MpiTransport(MPI_Comm communicator) {
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (is_started == 0 || has_ended()) {
      throw Error(ErrorKind::argument, "MPI is not running; make an MpiSession or call MPI_Init first");
    }
    if (communicator == MPI_COMM_NULL) throw Error(ErrorKind::argument, "the communicator is null");
    check(MPI_Comm_dup(communicator, &communicator_));
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
  }
  ~MpiTransport() override {
    if (!has_ended()) MPI_Comm_free(&communicator_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void send(int to, std::span<const std::byte> message) override {
    check(MPI_Isend(message.data(), count(message), MPI_BYTE, to, 0, communicator_, new_request()));
  }
  void receive(int from, std::span<std::byte> message) override {
    check(MPI_Irecv(message.data(), count(message), MPI_BYTE, from, 0, communicator_, new_request()));
  }
  void wait() override {
    // Open MPI 4.1's `MPI_Waitall` can hang if a request has failed.
    int failure = MPI_SUCCESS;
    for (MPI_Request& request : std::exchange(requests_, {})) {
      if (const int status = MPI_Wait(&request, MPI_STATUS_IGNORE); status != MPI_SUCCESS) failure = status;
    }
    check(failure);
  }
  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    check(MPI_Allgather(own.data(), count(own), MPI_BYTE, all.data(), count(own), MPI_BYTE, communicator_));
  }

 private:
  static int count(std::span<const std::byte> message) { return static_cast<int>(message.size()); }
  static bool has_ended() {
    int answer = 0;
    MPI_Finalized(&answer);
    return answer != 0;
  }
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::string text(MPI_MAX_ERROR_STRING, ' ');
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw Error(ErrorKind::device, "MPI failed: " + text.substr(0, length));
  }
  MPI_Request* new_request() { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  std::vector<MPI_Request> requests_;
};

/// The processes of a communicator. All of them must call this.
inline Ranks mpi_ranks(MPI_Comm communicator = MPI_COMM_WORLD) {
  return Ranks(std::make_unique<MpiTransport>(communicator));
}

/// MPI runs while this lives, for a program that does not start it itself. Only this thread may call MPI.
class MpiSession {
 public:
  MpiSession() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  }
  /// After an exception, finalising would wait for ranks that are waiting for this one. Exiting without ends them all.
  ~MpiSession() {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
};

}  // namespace raddle
