numoracle_library(inputs PUBLIC numoracle::evaluate)
