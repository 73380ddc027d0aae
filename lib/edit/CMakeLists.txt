numoracle_library(edit PUBLIC numoracle::ir numoracle::support)
