numoracle_library(cuda PUBLIC numoracle::device)
