// Loops over the processor's cores.
#pragma once

#include <cstddef>
#include <functional>

namespace numoracle {

// The cores that this process may use, unless set_thread_count chose another number.
int thread_count();
void set_thread_count(int threads);

// Calls body(index, thread) once for each index below `count`, in rising order of start, where
// `thread` is below thread_count() and names the caller, for its scratch memory. A loop inside
// another runs on the calling thread, as thread 0. The first exception ends the loop and is
// thrown again here.
void parallel_for(std::size_t count, const std::function<void(std::size_t, int)>& body);

}  // namespace numoracle
