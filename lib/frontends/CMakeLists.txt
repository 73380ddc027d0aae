numoracle_library(frontends
  PUBLIC numoracle::worker numoracle::store numoracle::cuda numoracle::emulator)
