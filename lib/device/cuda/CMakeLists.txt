numoracle_library(cuda PUBLIC numoracle::device PRIVATE numoracle::support)
