numoracle_library(device FLAT PUBLIC numoracle::numeric)
add_subdirectory(cuda)
add_subdirectory(emulator)
