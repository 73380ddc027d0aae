numoracle_library(edit PUBLIC numoracle::support)
