numoracle_library(ptx HOT PUBLIC numoracle::numeric)
