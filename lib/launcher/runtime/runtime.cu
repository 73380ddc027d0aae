// This takes the place of the CUDA runtime in a host program, and sends all work to numoracle.
//
// It is compiled as C++ on the user's machine, against the headers of the user's own toolkit. So
// the compiler holds each function against NVIDIA's declaration of it, and lays out cudaDeviceProp
// and its kin as the user's code does. Host code may run before main(), so no variable here has a
// constructor. A function that is not defined here is an error that names it: see program.cuh.
#include "device.cuh"
#include "launches.cuh"
#include "memory.cuh"
#include "program.cuh"
#include "streams.cuh"
#include "tensor_maps.cuh"
