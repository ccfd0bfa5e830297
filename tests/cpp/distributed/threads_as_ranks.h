// A transport between threads, so that any number of ranks can be tested without MPI.
#pragma once

#include <functional>

#include "raddle/distributed/ranks.h"

namespace raddle::test {

/// Runs `body` on a thread for each rank. A rank that waits for ten seconds throws, so a hang is a failure.
void on_ranks(int count, const std::function<void(const Ranks&)>& body);

}  // namespace raddle::test
