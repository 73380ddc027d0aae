#include "mutators/clang/stack.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>
#include <vector>

#include "mutators/clang/library.hpp"
#include "support/error.hpp"

namespace numoracle::mutators::clang {
namespace {

constexpr std::size_t stack_bytes = std::size_t{32} << 20;
constexpr std::size_t guard_bytes = std::size_t{1} << 20;
constexpr std::size_t handler_stack_bytes = std::size_t{256} << 10;
constexpr int bad_input = 2;

// Without this variable, libclang parses on a thread of its own, whose stack has 8 MiB. It is set
// before main(), while no other thread can be reading the environment.
[[maybe_unused]] const int parses_on_callers_stack = ::setenv("LIBCLANG_NOTHREADS", "1", 1);

struct DeepCall {
  const std::function<void()>& read;
  std::string refusal;
  std::uintptr_t stack_top = 0;
  std::exception_ptr error;
};

thread_local const DeepCall* current_call = nullptr;
struct sigaction earlier_action;

void on_fault(int signal, siginfo_t* info, void* context) {
  if (current_call != nullptr) {
    const auto depth = current_call->stack_top - reinterpret_cast<std::uintptr_t>(info->si_addr);
    if (depth > stack_bytes - guard_bytes && depth < stack_bytes + guard_bytes) {
      const std::string& refusal = current_call->refusal;
      [[maybe_unused]] const auto written = ::write(STDERR_FILENO, refusal.data(), refusal.size());
      ::_exit(bad_input);
    }
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, info, context);
  } else if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN) {
    earlier_action.sa_handler(signal);
  } else {
    ::sigaction(signal, &earlier_action, nullptr);
    std::raise(signal);
  }
}

// libclang installs a handler with its first index, and that one cannot run on a full stack.
void watch_for_overflow() {
  api().disposeIndex(api().createIndex(0, 0));
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  ::sigaction(SIGSEGV, &action, &earlier_action);
}

void* run(void* argument) {
  DeepCall& call = *static_cast<DeepCall*>(argument);
  call.stack_top = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  current_call = &call;
  std::vector<char> memory(handler_stack_bytes);
  const stack_t handler_stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  stack_t earlier_stack{};
  ::sigaltstack(&handler_stack, &earlier_stack);
  try {
    call.read();
  } catch (...) {
    call.error = std::current_exception();
  }
  ::sigaltstack(&earlier_stack, nullptr);
  return nullptr;
}

}  // namespace

void on_deep_stack(const std::string& source, const std::function<void()>& read) {
  api();  // This throws if there is no libclang, which call_once need not survive.
  static std::once_flag watching;
  std::call_once(watching, watch_for_overflow);

  DeepCall call{read, fmt::format("error: {}: it nests or chains far past the limit of {} "
                                  "operations; split the expression\n",
                                  source, max_nesting)};
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stack_bytes);
  ::pthread_attr_setguardsize(&attributes, guard_bytes);
  pthread_t thread{};
  const int failure = ::pthread_create(&thread, &attributes, run, &call);
  ::pthread_attr_destroy(&attributes);
  if (failure != 0) {
    throw EnvironmentError("cannot start a thread to read {}: {}", source, std::strerror(failure));
  }
  ::pthread_join(thread, nullptr);
  if (call.error) {
    std::rethrow_exception(call.error);
  }
}

}  // namespace numoracle::mutators::clang
