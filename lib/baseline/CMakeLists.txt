numoracle_library(baseline HOT PUBLIC numoracle::evaluate)
