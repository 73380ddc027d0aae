// Declares the part of the CUDA driver API that is used, which is loaded at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "device/device.hpp"

namespace numoracle::device::cuda {

// The numbers are those of cuda.h.
enum class ResultCode : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  device_unavailable = 46,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  unsupported_ptx_version = 222,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_out_of_resources = 701,
  launch_timeout = 702,
  assertion = 710,
  hardware_stack_error = 714,
  illegal_instruction = 715,
  misaligned_address = 716,
  invalid_address_space = 717,
  invalid_program_counter = 718,
  launch_failed = 719,
  mps_server_not_ready = 807,
  mps_max_clients_reached = 808,
  mps_max_connections_reached = 809,
  invalid_cluster_size = 912,
};

enum class DeviceAttribute : int {
  multiprocessors = 16,
  compute_mode = 20,
  major = 75,
  minor = 76,
  mps_enabled = 133
};
enum class ComputeMode : int { exclusive_process = 3 };
enum class FunctionAttribute : int { max_dynamic_shared_bytes = 8 };
enum class JitOption : int { error_log = 5, error_log_bytes = 6 };
enum class EventFlags : unsigned { without_timing = 2 };

using Address = std::uint64_t;
using Context = struct ContextState*;
using Module = struct ModuleState*;
using Function = struct FunctionState*;
using Stream = struct StreamState*;
using Event = struct EventState*;

// This is thrown where the kernel under test is to blame, and caught before run() returns.
class KernelFailure : public std::runtime_error {
 public:
  KernelFailure(Crash::Kind crash_kind, const std::string& message)
      : std::runtime_error(message), kind(crash_kind) {}

  Crash::Kind kind;
};

struct Driver {
  // This says why there is no driver, if there is none. The functions are then null.
  std::string problem;

  ResultCode (*init)(unsigned flags);
  ResultCode (*error_string)(ResultCode, const char**);
  ResultCode (*version)(int*);
  ResultCode (*device_count)(int*);
  ResultCode (*device_at)(int* device, int index);
  ResultCode (*device_name)(char*, int length, int device);
  ResultCode (*device_attribute)(int*, DeviceAttribute, int device);
  ResultCode (*retain_context)(Context*, int device);
  ResultCode (*release_context)(int device);
  ResultCode (*set_context)(Context);
  ResultCode (*allocate)(Address*, std::size_t);
  ResultCode (*free)(Address);
  ResultCode (*allocate_pinned)(void**, std::size_t);
  ResultCode (*free_pinned)(void*);
  ResultCode (*upload)(Address to, const void* from, std::size_t, Stream);
  ResultCode (*download)(void* to, Address from, std::size_t, Stream);
  ResultCode (*copy)(Address to, Address from, std::size_t, Stream);
  ResultCode (*load_module)(Module*, const void* image, unsigned options, JitOption*,
                            void** values);
  ResultCode (*unload_module)(Module);
  ResultCode (*find_function)(Function*, Module, const char* name);
  ResultCode (*set_function_attribute)(Function, FunctionAttribute, int);
  // This is null before CUDA 12.4.
  ResultCode (*parameter_info)(Function, std::size_t index, std::size_t* offset, std::size_t* size);
  ResultCode (*launch)(Function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       Stream, void** arguments, void** extra);
  ResultCode (*create_event)(Event*, EventFlags);
  ResultCode (*destroy_event)(Event);
  ResultCode (*record_event)(Event, Stream);
  ResultCode (*query_event)(Event);

  std::string explain(ResultCode status) const;

  // Any call may report the fault of an earlier launch, which is a KernelFailure. Every other
  // error is an EnvironmentError.
  void check(ResultCode status, std::string_view action) const;
};

const Driver& driver();

// Repeats a call for as long as an MPS server is recovering from a client's fault, up to a limit.
ResultCode once_mps_is_ready(const std::function<ResultCode()>& call);

}  // namespace numoracle::device::cuda
