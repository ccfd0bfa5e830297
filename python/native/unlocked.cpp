// Python runs a signal's handler only between bytecodes, and asking it about signals takes the GIL, which a thread that
// holds our locks must not wait for. So we listen to SIGINT ourselves, ahead of Python, for as long as Python's answer
// to it is `KeyboardInterrupt`. Setting another handler in Python removes ours, and then calls run to their end.
#include "unlocked.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <thread>
#include <utility>

#include "module.h"
#include "raddle/core/waiting.h"

namespace raddle::python {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): they describe the process.
std::atomic<bool> has_heard = false;
struct sigaction pythons_action{};
unsigned long main_thread = 0;
// The GIL guards these.
int waiting_threads = 0;
bool is_exiting = false;
// NOLINTEND(*-avoid-non-const-global-variables)

void hear(int number, siginfo_t* information, void* context) {
  if ((pythons_action.sa_flags & SA_SIGINFO) != 0) {
    pythons_action.sa_sigaction(number, information, context);
  } else {
    pythons_action.sa_handler(number);
  }
  has_heard = true;
}

void listen() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  // A handler that came after ours may pass the signal on to it, so only the first that we met is passed to.
  const bool is_function = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  if (!is_function || (pythons_action.sa_handler != nullptr && action.sa_handler != pythons_action.sa_handler)) return;
  static const nb::handle signals = nb::module_::import_("_signal").release();
  if (!signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"))) return;
  pythons_action = action;
  action.sa_sigaction = hear;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
  has_heard = true;  // Python may have, before we listened.
}

/// Jupyter sets Python's handler again for each cell. A system call would slow every launch, so look once in a tick.
void keep_listening() {
  static long latest = -1;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (std::exchange(latest, now.tv_nsec) != now.tv_nsec) listen();
}

const std::atomic<bool>& interrupt_flag() {
  static constexpr std::atomic<bool> deaf = false;
  if (PyThread_get_thread_ident() != main_thread) return deaf;
  keep_listening();
  // Python has usually dealt with it by now. Asking makes Python forget it.
  if (has_heard && has_heard.exchange(false) && PyOS_InterruptOccurred() != 0) {
    PyErr_SetInterrupt();
    has_heard = true;
  }
  return has_heard;
}

bool holds_gil() {
#ifdef Py_LIMITED_API
  return PyThreadState_GetDict() != nullptr;  // From Python 3.12, the state is null in a thread without the GIL.
#else
  return Py_IsInitialized() != 0 && PyGILState_Check() != 0;
#endif
}

struct Waiting {
  Waiting() { ++waiting_threads; }
  ~Waiting() { --waiting_threads; }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
};

void wait_unlocked(const std::function<void()>& wait) {
  if (!holds_gil() || is_exiting) return wait();
  const nb::error_scope pending;  // A destructor may be waiting, while an exception is on its way.
  const Waiting waiting;
  without_gil(wait);
}

/// Python is about to stop its daemon threads as they ask for the GIL, and none may hold a lock of ours by then.
void end_waits() {
  is_exiting = true;
  while (waiting_threads > 0) without_gil([] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
}

void become_main_thread() {
  main_thread = PyThread_get_thread_ident();
  waiting_threads = 0;
}

}  // namespace

Unlocked::Unlocked() : scope_(interrupt_flag()), thread_(PyEval_SaveThread()) {}

Unlocked::~Unlocked() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    // Python is exiting, and ends its daemon threads by unwinding them, which would abort the process.
    while (true) pause();
  }
}

void prepare_unlocking() {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, become_main_thread);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(end_waits));
  set_wait_wrapper(wait_unlocked);
}

void raise_interrupt() {
  if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
}

}  // namespace raddle::python
