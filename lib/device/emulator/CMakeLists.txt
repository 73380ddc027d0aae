numoracle_library(emulator HOT PUBLIC numoracle::device numoracle::ptx)
