// Sends requests, and holds what all parts of the runtime share.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "wire.h"

static_assert(CUDART_VERSION >= 12000, "a \"call\" needs CUDA 12 or later");

namespace {

using numoracle::wire::Op;
using std::size_t;
using Word = std::uint64_t;
namespace wire = numoracle::wire;

Word word(const void* pointer) {
  return reinterpret_cast<Word>(pointer);
}

// A bad pointer is the host code's fault, as it would be in a real copy.
template <typename Move>
void transfer(size_t bytes, Move move) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = move(done);
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      signal(SIGSEGV, SIG_DFL);
      raise(count < 0 && errno == EFAULT ? SIGSEGV : SIGKILL);
    }
  }
}

void send_bytes(const void* from, size_t bytes) {
  transfer(bytes, [&](size_t done) {
    return send(wire::socket_descriptor, static_cast<const char*>(from) + done, bytes - done, 0);
  });
}

void receive_bytes(void* to, size_t bytes) {
  transfer(bytes, [&](size_t done) {
    return recv(wire::socket_descriptor, static_cast<char*>(to) + done, bytes - done, 0);
  });
}

struct Question {
  Op op;
  Word words[3];
  const char* text;
  const void* data;
  size_t data_bytes;
};

void send_question(const Question& question) {
  const wire::Request request{question.op,
                              {question.words[0], question.words[1], question.words[2]},
                              question.text == nullptr ? 0 : strlen(question.text),
                              question.data_bytes};
  send_bytes(&request, sizeof request);
  send_bytes(question.text, request.text_bytes);
  send_bytes(question.data, request.data_bytes);
}

pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;

// The reply's data go to `answer`, which has room for `room` bytes.
wire::Reply ask(const Question& question, void* answer = nullptr, size_t room = 0) {
  pthread_mutex_lock(&asking);
  send_question(question);
  wire::Reply reply;
  receive_bytes(&reply, sizeof reply);
  if (reply.data_bytes > room) {
    raise(SIGKILL);
  }
  receive_bytes(answer, reply.data_bytes);
  pthread_mutex_unlock(&asking);
  return reply;
}

// Ends the program. Destructors do not run, since the device is gone.
[[noreturn]] void leave(Op op, const char* text = "", const char* more = "") {
  char message[2048];
  snprintf(message, sizeof message, "%s%s", text, more);
  fflush(nullptr);
  pthread_mutex_lock(&asking);
  send_question({op, {}, message});
  _exit(0);
}

[[noreturn]] void lacks(const char* what, int number) {
  char text[16];
  snprintf(text, sizeof text, " %d", number);
  leave(Op::unsupported, what, text);
}

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t refuse(cudaError_t error) {
  return last_error = error;
}

template <typename To, typename From>
cudaError_t give(To* to, From value) {
  if (to == nullptr) {
    return refuse(cudaErrorInvalidValue);
  }
  *to = static_cast<To>(value);
  return cudaSuccess;
}

// Describes something at an address of the host: a kernel's stub, a variable's shadow, or pinned
// memory.
struct Known {
  const void* address;
  const char* name;
  size_t bytes;
  Known* next;
};

void remember(Known*& list, const void* address, const char* name, size_t bytes) {
  pthread_mutex_lock(&asking);
  list = new Known{address, name, bytes, list};
  pthread_mutex_unlock(&asking);
}

Known* find(Known* list, const void* address) {
  while (list != nullptr && list->address != address) {
    list = list->next;
  }
  return list;
}

}  // namespace
