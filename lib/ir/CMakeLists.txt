numoracle_library(ir PUBLIC numoracle::numeric)
