numoracle_library(oracle HOT PUBLIC numoracle::evaluate)
